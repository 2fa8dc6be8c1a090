// The value of each element of a fill, for host and device code alike.
//
// Both must give the same bits. So the logarithm and the sine are computed in fixed point, and the only floating-point
// steps are those that IEEE 754 defines exactly. No inexact product feeds a sum, so no compiler can fuse the two.
#pragma once

#include "numeric/codes.cuh"
#include "numeric/random.cuh"
#include "numeric/rounding.cuh"
#include "tensor/walk.cuh"

namespace stiletto {

namespace exact {
#ifdef __CUDA_ARCH__
using ::fma, ::rint, ::sqrt;
#else
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline double rint(double value) { return __builtin_rint(value); }
inline double sqrt(double value) { return __builtin_sqrt(value); }
#endif
}  // namespace exact

namespace fixed_point {

constexpr int point = 30;
constexpr i64 one = i64{1} << point;

constexpr i64 multiply(i64 a, i64 b) { return a * b >> point; }

// -ln((bits + 1/2) / 2^32), by the series of ln(m) = 2 atanh((m - 1) / (m + 1)) for m in [1, 2).
constexpr i64 negative_logarithm(u32 bits) {
  constexpr i64 ln_2 = static_cast<i64>(0.6931471805599453 * one);
  const u64 odd = 2 * u64{bits} + 1;
  const int exponent = rounding_steps::highest_bit(odd);
  const auto mantissa = static_cast<i64>(odd << point >> exponent);
  const i64 ratio = ((mantissa - one) << point) / (mantissa + one), square = multiply(ratio, ratio);
  i64 series = 0;
  for (int power = 15; power > 0; power -= 2) series = one / power + multiply(series, square);
  const i64 result = (33 - exponent) * ln_2 - 2 * multiply(ratio, series);
  return result > 0 ? result : 1;
}

// The sine of an angle that is uniform in (-pi/2, pi/2) when the bits are, by Taylor's series.
constexpr i64 sine(u32 bits) {
  constexpr i64 half_pi = static_cast<i64>(1.5707963267948966 * one);
  const i64 angle = multiply(i64{bits >> 1} - one, half_pi), square = multiply(angle, angle);
  i64 series = 0, factorial = 6227020800;
  for (i64 power = 13; power > 1; power -= 2) {
    series = multiply(one / factorial - series, square);
    factorial /= power * (power - 1);
  }
  return multiply(angle, one - series);
}

}  // namespace fixed_point

// Uniform in [0, 1).
inline double standard_uniform(u64 bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

// The Box-Muller transform. Its tails end at 6.76 standard deviations.
inline double standard_gaussian(u64 bits) {
  constexpr double unit = 1.0 / fixed_point::one;
  const auto square_radius = static_cast<double>(2 * fixed_point::negative_logarithm(static_cast<u32>(bits >> 32)));
  return exact::sqrt(square_radius * unit) * (static_cast<double>(fixed_point::sine(static_cast<u32>(bits))) * unit);
}

struct FillArguments {
  enum class Draw { nothing, uniform, gaussian };

  Draw draw;
  double offset, scale;  // Of the standard distribution.
  double steps;          // Values are multiples of 1 / steps, a power of two; 0 leaves them alone.
  u64 seed;
  Format format;
  void* data;
  Walk walk;  // From an element's row-major index to its place in memory.

  double value_at(i64 index) const {
    if (draw == Draw::nothing) return offset;
    const u64 bits = random_bits(seed, index);
    const double value =
        exact::fma(draw == Draw::uniform ? standard_uniform(bits) : standard_gaussian(bits), scale, offset);
    const double in_steps = value * steps;
    if (steps == 0 || in_steps >= 0x1p52 || in_steps <= -0x1p52) return value;
    return exact::rint(in_steps) / steps + 0.0;  // The sum turns -0 into 0.
  }

  void fill_element(Offsets offsets) const {
    store_code(format.bits, data, offsets.to, encode(format, value_at(offsets.from)));
  }
};

}  // namespace stiletto
