// The value of each element of a fill, for host and device code alike.
//
// Both must give the same bits. So the logarithm and the sine are computed in fixed point, and the other steps follow
// the rules of exact.cuh.
#pragma once

#include "numeric/random.cuh"
#include "numeric/rounding.cuh"
#include "tensor/exact.cuh"
#include "tensor/shared_bytes.cuh"
#include "tensor/walk.cuh"

namespace stiletto {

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

// Works on parts: a real element is one, and a complex element two.
struct Filler {
  enum class Draw { constant, uniform, gaussian, sequential, identity, nibbles };

  Draw draw;
  Format format;
  int part_bits;  // The low bits of an index, which name the part.
  u64 seed;
  u64 zero_code;
  u64 codes[2];          // Of each part of a constant, or of the diagonal.
  double offset, scale;  // Of the standard distribution, or of the index.
  double steps;          // Values are multiples of 1 / steps, a power of two; 0 leaves them alone.
  double nonzero_share;
  i64 rows, columns;  // Of an identity.
  u32 nibbles;        // Those to choose from, the first in the lowest bits.
  u32 nibble_count;

  u64 code_at(i64 index) const {
    const i64 element = index >> part_bits, part = index - (element << part_bits);
    switch (draw) {
      case Draw::constant: return codes[part];
      case Draw::identity: return element / columns % rows == element % columns ? codes[part] : zero_code;
      case Draw::nibbles: return random_nibbles(index);
      case Draw::sequential:
        return part == 0 ? encode(format, exact::fma(static_cast<double>(element), scale, offset)) : zero_code;
      default: return is_drawn(element) ? encode(format, random_value(index)) : zero_code;
    }
  }

 private:
  // From a sequence of its own, so that the share does not change the values that are drawn.
  bool is_drawn(i64 element) const {
    return nonzero_share == 1 || standard_uniform(random_bits(~seed, element)) < nonzero_share;
  }

  double random_value(i64 index) const {
    const u64 bits = random_bits(seed, index);
    const double value =
        exact::fma(draw == Draw::uniform ? standard_uniform(bits) : standard_gaussian(bits), scale, offset);
    const double in_steps = value * steps;
    if (steps == 0 || exact::fabs(in_steps) >= 0x1p52) return value;
    return exact::rint(in_steps) / steps + 0.0;  // The sum turns -0 into 0.
  }

  // Sixteen digits of base 6 use up only 42 of the 64 random bits.
  u64 random_nibbles(i64 index) const {
    u64 code = 0, digits = random_bits(seed, index);
    for (int shift = 0; shift < format.bits; shift += 4, digits /= nibble_count)
      code |= u64{nibbles >> (4 * (digits % nibble_count)) & 0xf} << shift;
    return code;
  }
};

struct FillArguments {
  Filler filler;
  void* data;
  Walk walk;
};

#ifdef __CUDA_ARCH__
inline void fill_in_grid(const FillArguments& arguments) {
  const Filler& filler = arguments.filler;
  walk_in_grid(arguments.walk, [&](Offsets offsets) {
    store_code_atomically(filler.format.bits, arguments.data, offsets.to, filler.code_at(offsets.index));
  });
}
#endif

}  // namespace stiletto
