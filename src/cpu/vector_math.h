// Transcendental functions on F32 vectors, within the allowances of epilogue/primitives.h for every input, with or
// without fused multiply-add. Highway's own cover only part of the range, and lack erfc.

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

#include "cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace stiletto::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, max_lanes>;
using IntegerTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Integers = hn::Vec<IntegerTag>;

HWY_INLINE Floats all(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Integers all_integers(int value) { return hn::Set(IntegerTag(), value); }
HWY_INLINE Integers to_bits(Floats x) { return hn::BitCast(IntegerTag(), x); }
HWY_INLINE Floats from_bits(Integers bits) { return hn::BitCast(FloatTag(), bits); }

// Unlike Min and Max, whose treatment of NaN differs between targets, these keep a NaN in x.
template <class Vector>
HWY_INLINE Vector at_most(Vector x, Vector limit) {
  return hn::IfThenElse(hn::Gt(x, limit), limit, x);
}
template <class Vector>
HWY_INLINE Vector at_least(Vector x, Vector limit) {
  return hn::IfThenElse(hn::Lt(x, limit), limit, x);
}

// Coefficients are given from the constant term up.
template <class... Higher>
HWY_INLINE Floats polynomial([[maybe_unused]] Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return all(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, all(constant));
  }
}

// The first part has so few bits that its product with any exponent is exact.
inline constexpr float ln2_head = 0.693359375f, ln2_tail = -2.12194440e-4f;

HWY_INLINE Floats power_of_two(Integers exponent) {
  return from_bits(hn::ShiftLeft<23>(hn::Add(exponent, all_integers(127))));
}

// e^(head + tail), where the sum would round away bits that matter. It must lie within 170 of zero.
HWY_INLINE Floats exp_of_sum(Floats head, Floats tail) {
  const Floats rounder = all(0x1.8p23f);  // Adding it leaves a whole number in the low bits.
  const Floats rounded = hn::MulAdd(hn::Add(head, tail), all(1.44269504f), rounder);
  const Floats whole = hn::Sub(rounded, rounder);
  const Floats rest = hn::Add(hn::NegMulAdd(whole, all(ln2_head), head), hn::NegMulAdd(whole, all(ln2_tail), tail));
  const Floats series = polynomial(rest, 1, 1.f, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040);
  // Two factors reach the subnormals and infinity, which one cannot.
  const Integers exponent = hn::Sub(to_bits(rounded), to_bits(rounder));
  const Integers half = hn::ShiftRight<1>(exponent);
  return hn::Mul(hn::Mul(series, power_of_two(half)), power_of_two(hn::Sub(exponent, half)));
}

HWY_INLINE Floats exp(Floats x) { return exp_of_sum(at_most(at_least(x, all(-150)), all(89)), all(0)); }

HWY_INLINE Floats log(Floats x) {
  const auto subnormal = hn::Lt(x, all(std::numeric_limits<float>::min()));
  const Integers bits = to_bits(hn::IfThenElse(subnormal, hn::Mul(x, all(0x1p23f)), x));
  // x = 2^exponent * mantissa with the mantissa within a factor of sqrt(2) of 1, so that nothing cancels near x = 1.
  const Integers shift = hn::ShiftRight<23>(hn::Sub(bits, to_bits(all(0.70710678f))));
  const Floats mantissa = from_bits(hn::Sub(bits, hn::ShiftLeft<23>(shift)));
  const Floats exponent = hn::Sub(hn::ConvertTo(FloatTag(), shift), hn::IfThenElseZero(subnormal, all(23)));
  // log(mantissa) = 2 * atanh(ratio)
  const Floats ratio = hn::Div(hn::Sub(mantissa, all(1)), hn::Add(mantissa, all(1)));
  const Floats series = polynomial(hn::Mul(ratio, ratio), 2, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9);
  Floats result = hn::MulAdd(exponent, all(ln2_head), hn::MulAdd(ratio, series, hn::Mul(exponent, all(ln2_tail))));

  const Floats infinity = all(std::numeric_limits<float>::infinity());
  result = hn::IfThenElse(hn::Lt(x, infinity), result, x);
  result = hn::IfThenElse(hn::Eq(x, all(0)), hn::Neg(infinity), result);
  return hn::IfThenElse(hn::Lt(x, all(0)), all(std::numeric_limits<float>::quiet_NaN()), result);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats far = hn::Sub(all(1), hn::Div(all(2), hn::Add(exp(hn::Add(size, size)), all(1))));
  // That difference cancels near zero, where the Taylor series does not.
  const Floats near = hn::Mul(size, polynomial(hn::Mul(x, x), 1, -1.f / 3, 2.f / 15, -17.f / 315, 62.f / 2835));
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, all(0.3f)), near, far), x);
}

HWY_INLINE Floats sigmoid(Floats x) { return hn::Div(all(1), hn::Add(all(1), exp(hn::Neg(x)))); }

HWY_INLINE Floats erfc(Floats x) {
  const Floats size = at_most(hn::Abs(x), all(12));
  // erfc(x) * e^(x^2) / t is smooth in t. The polynomial meets it at nine Chebyshev nodes, for x from 0 to 10.2.
  const Floats t = hn::Div(all(2), hn::Add(all(2), size));
  const Floats smooth = polynomial(t, 0.282082159f, 0.282454962f, 0.24249425f, 0.205189347f, -0.0326891586f,
                                   0.286999542f, -0.495058245f, 0.288369804f, -0.0598427029f);
  // Rounding x^2 would cost up to 64 ulps of the result. The square of its upper 12 bits is exact.
  const Floats upper = from_bits(hn::And(to_bits(size), all_integers(-4096)));
  const Floats bell = exp_of_sum(hn::Neg(hn::Mul(upper, upper)), hn::Mul(hn::Sub(upper, size), hn::Add(upper, size)));
  const Floats result = hn::Mul(hn::Mul(t, smooth), bell);
  return hn::IfThenElse(hn::Lt(x, all(0)), hn::Sub(all(2), result), result);
}

}  // namespace stiletto::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
