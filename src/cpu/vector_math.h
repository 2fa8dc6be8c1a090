// Transcendental functions on bundles of F32 vectors, within the allowances of epilogue/primitives.h for every input,
// with or without fused multiply-add. Highway's own cover only part of the range, and lack erfc.

// Highway includes this file once per target, hence a guard that it can toggle.
#if defined(STILETTO_CPU_VECTOR_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILETTO_CPU_VECTOR_MATH_H
#undef STILETTO_CPU_VECTOR_MATH_H
#else
#define STILETTO_CPU_VECTOR_MATH_H
#endif

#include "runtime/vector_targets.h"

#include <hwy/highway.h>

#include <limits>
#include <numbers>

#include "cpu/bundle.h"
#include "cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace stiletto::cpu::HWY_NAMESPACE {

using FloatTag = hn::CappedTag<float, max_lanes>;
using IntegerTag = hn::RebindToSigned<FloatTag>;
using Floats = Bundle<hn::Vec<FloatTag>>;
using Integers = Bundle<hn::Vec<IntegerTag>>;

HWY_INLINE Floats all(float value) {
  const auto one = hn::Set(FloatTag(), value);
  return {{one, one, one, one}};
}
HWY_INLINE Integers to_bits(Floats x) {
  return each([](auto part) HWY_ATTR { return hn::BitCast(IntegerTag(), part); }, x);
}
HWY_INLINE Floats from_bits(Integers bits) {
  return each([](auto part) HWY_ATTR { return hn::BitCast(FloatTag(), part); }, bits);
}
HWY_INLINE Floats to_floats(Integers x) {
  return each([](auto part) HWY_ATTR { return hn::ConvertTo(FloatTag(), part); }, x);
}
HWY_INLINE Integers all_integers(int value) {
  const auto one = hn::Set(IntegerTag(), value);
  return {{one, one, one, one}};
}
template <int bits>
HWY_INLINE Integers shift_left(Integers x) {
  return each([](auto part) HWY_ATTR { return hn::ShiftLeft<bits>(part); }, x);
}
template <int bits>
HWY_INLINE Integers shift_right(Integers x) {
  return each([](auto part) HWY_ATTR { return hn::ShiftRight<bits>(part); }, x);
}

// These keep a NaN in x. The vector instructions of x86 do that for their second operand; other targets differ.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE Floats at_most(Floats x, Floats limit) { return minimum(limit, x); }
HWY_INLINE Floats at_least(Floats x, Floats limit) { return maximum(limit, x); }
#else
HWY_INLINE Floats at_most(Floats x, Floats limit) { return where(less(limit, x), limit, x); }
HWY_INLINE Floats at_least(Floats x, Floats limit) { return where(less(x, limit), limit, x); }
#endif

// Coefficients are given from the constant term up.
template <class... Higher>
HWY_INLINE Floats polynomial([[maybe_unused]] Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return all(constant);
  } else {
    return multiply_add(polynomial(x, higher...), x, all(constant));
  }
}

// The first part has so few bits that its product with any exponent is exact.
inline constexpr float ln2_head = 0.693359375f, ln2_tail = -2.12194440e-4f;

HWY_INLINE Floats power_of_two(Integers exponent) {
  return from_bits(shift_left<23>(add(exponent, all_integers(127))));
}

HWY_INLINE Floats exp(Floats unbounded) {
  const Floats x = at_most(at_least(unbounded, all(-150)), all(89));
  const Floats rounder = all(0x1.8p23f);  // Adding it leaves a whole number in the low bits.
  const Floats rounded = multiply_add(x, all(1.44269504f), rounder);
  const Floats whole = subtract(rounded, rounder);
  const Floats rest = subtract_product(whole, all(ln2_tail), subtract_product(whole, all(ln2_head), x));
  const Floats series = polynomial(rest, 1, 1.f, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040);
  // Two factors reach the subnormals and infinity, which one cannot.
  const Integers exponent = subtract(to_bits(rounded), to_bits(rounder));
  const Integers half = shift_right<1>(exponent);
  return multiply(multiply(series, power_of_two(half)), power_of_two(subtract(exponent, half)));
}

HWY_INLINE Floats log(Floats x) {
  const auto subnormal = less(x, all(std::numeric_limits<float>::min()));
  const Integers bits = to_bits(where(subnormal, multiply(x, all(0x1p23f)), x));
  // x = 2^exponent * mantissa with the mantissa within a factor of sqrt(2) of 1, so that nothing cancels near x = 1.
  const Integers shift = shift_right<23>(subtract(bits, to_bits(all(0.70710678f))));
  const Floats mantissa = from_bits(subtract(bits, shift_left<23>(shift)));
  const Floats exponent = subtract(to_floats(shift), where(subnormal, all(23), all(0)));
  // log(mantissa) = 2 * atanh(ratio)
  const Floats ratio = divide(subtract(mantissa, all(1)), add(mantissa, all(1)));
  const Floats series = polynomial(multiply(ratio, ratio), 2, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9);
  Floats result = multiply_add(exponent, all(ln2_head), multiply_add(ratio, series, multiply(exponent, all(ln2_tail))));

  const Floats infinity = all(std::numeric_limits<float>::infinity());
  result = where(less(x, infinity), result, x);
  result = where(equal(x, all(0)), negate(infinity), result);
  return where(less(x, all(0)), all(std::numeric_limits<float>::quiet_NaN()), result);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = abs(x);
  const Floats far = subtract(all(1), divide(all(2), add(exp(add(size, size)), all(1))));
  // That difference cancels near zero, where the Taylor series does not.
  const Floats near = multiply(size, polynomial(multiply(x, x), 1, -1.f / 3, 2.f / 15, -17.f / 315, 62.f / 2835));
  return copy_sign(where(less(size, all(0.3f)), near, far), x);
}

HWY_INLINE Floats sigmoid(Floats x) { return divide(all(1), add(all(1), exp(negate(x)))); }

// x * x + whole * ln(2), where `square` is that product rounded. Rounding it would cost e^(-x^2) up to 64 ulps.
HWY_INLINE Floats rest_of_square(Floats x, Floats square, Floats whole) {
#if HWY_NATIVE_FMA
  // F32 happens to hold ln(2) to 2^-29.
  return add(multiply_add(whole, all(std::numbers::ln2_v<float>), square), multiply_subtract(x, x, square));
#else
  // The square of the upper 12 bits is exact.
  const Floats upper = from_bits(and_bits(to_bits(x), all_integers(-4096)));
  const Floats error = multiply_add(subtract(x, upper), add(x, upper), multiply_subtract(upper, upper, square));
  return add(multiply_add(whole, all(ln2_head), square), multiply_add(whole, all(ln2_tail), error));
#endif
}

HWY_INLINE Floats erfc(Floats x) {
  // Here the result is subnormal already, and the power of two below comes out as 0.
  const Floats size = at_most(abs(x), all(9.375f));
  // The minimax quotient for erfc(x) * e^(x^2) up to there, good to 2^-21. Its terms are positive, so none cancel.
  const Floats smooth = divide(polynomial(size, 5.91744406f, 6.03422806f, 2.80974179f, 0.564116517f),
                               polynomial(size, 5.91744613f, 12.7112046f, 11.2370073f, 4.97652821f, 1.f));
  // e^(-x^2) = 2^whole * e^-rest. GELU spends its time here, so this is `exp` cut down to the range and accuracy
  // needed.
  const Floats square = multiply(size, size), rounder = all(0x1.8p23f + 127);
  const Floats rounded = subtract_product(square, all(1.44269504f), rounder), whole = subtract(rounded, rounder);
  const Floats rest = rest_of_square(size, square, whole);
  // 1 + rest * series is the minimax polynomial for e^-rest. Taking `smooth` in beside it shortens the chain.
  const Floats series = polynomial(rest, -0.999999707f, 0.499991482f, -0.166676376f, 0.0418981046f, -0.00829028477f);
  const Floats unscaled = multiply_add(multiply(smooth, rest), series, smooth);
  const Floats of_size = multiply(unscaled, from_bits(shift_left<23>(to_bits(rounded))));
  return where_negative(x, subtract(all(2), of_size), of_size);
}

}  // namespace stiletto::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
