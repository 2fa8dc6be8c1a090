// A conversion of one code with all of its options, for host and device code alike.
//
// A complex array is an array of parts, twice as long. Indices here count the parts of the destination: element i has
// index i if it is real, and 2i and 2i + 1 if it is complex.
#pragma once

#include "numeric/random.cuh"
#include "numeric/rounding.cuh"

namespace stiletto {

// The part that a kernel may be compiled for.
struct Conversion {
  Format from, to;
  RoundingRule rule = {};
  bool conjugates = false;  // Negates the parts at odd indices.
  bool clamps = false;

  // Such a conversion keeps every bit, those of a NaN and of padding too.
  constexpr bool copies() const { return from == to && !conjugates && !clamps && !(to.is_float() && rule.saturate); }
};

// The part that a kernel takes as an argument.
struct ConversionValues {
  u64 seed = 0;
  double min = 0, max = 0;  // Read only if the conversion clamps.
};

// Whether an F32 holds every value of the format.
constexpr bool fits_f32(Format format) { return format.bits <= (format.is_float() ? 32 : 16); }

// Whether the conversion equals one to F32 and then one from F32, both to nearest even, and integers saturating.
// Processors are quick at those.
constexpr bool meets_in_f32(const Conversion& conversion) {
  const auto& [from, to, rule, conjugates, clamps] = conversion;
  const bool is_nearest = rule.mode == RoundingRule::Mode::nearest_even;
  if (conjugates || clamps || (from == formats::f32 && to == formats::f32)) return false;
  if (to == formats::f32) return !rule.saturate && (fits_f32(from) || is_nearest);
  if (to == formats::f64) return !rule.saturate && fits_f32(from);
  if (!fits_f32(to) || (!to.is_float() && !rule.saturate)) return false;
  // An integer that F32 has to round saturates in any narrow integer.
  return (!from.is_float() && !to.is_float()) || (fits_f32(from) && is_nearest);
}

// For numbers other than NaN.
constexpr bool is_less(Number left, Number right) {
  const auto sign = [](const Number& number) {
    if (number.kind == Number::Kind::finite && number.significand == 0) return 0;
    return (number.negative ? -1 : 1) * (number.kind == Number::Kind::infinite ? 2 : 1);
  };
  if (sign(left) != sign(right) || sign(left) % 2 == 0) return sign(left) < sign(right);

  const Number inner = left.negative ? right : left;
  const Number outer = left.negative ? left : right;
  const int inner_exponent = inner.exponent + rounding_steps::highest_bit(inner.significand);
  const int outer_exponent = outer.exponent + rounding_steps::highest_bit(outer.significand);
  if (inner_exponent != outer_exponent) return inner_exponent < outer_exponent;
  const rounding_steps::Units inner_bits = rounding_steps::in_units(inner, inner_exponent - 63);
  const rounding_steps::Units outer_bits = rounding_steps::in_units(outer, inner_exponent - 63);
  if (inner_bits.whole != outer_bits.whole) return inner_bits.whole < outer_bits.whole;
  return inner_bits.fraction < outer_bits.fraction;
}

// The seed is inverted, or a fill with the same one would steer the rounding of its own values.
constexpr u32 rounding_draw(u64 seed, i64 index) { return static_cast<u32>(random_bits(~seed, index) >> 32); }

constexpr u64 convert_number(const Conversion& conversion, const ConversionValues& values, Number number, i64 index) {
  if (conversion.conjugates && (index & 1) != 0)  // An integer's zero has no sign to change.
    number.negative = !number.negative && (conversion.from.is_float() || number.significand != 0);
  if (conversion.clamps && number.kind != Number::Kind::nan) {
    if (is_less(number, unpack(values.min))) number = unpack(values.min);
    if (is_less(unpack(values.max), number)) number = unpack(values.max);
  }
  const bool is_stochastic = conversion.rule.mode == RoundingRule::Mode::stochastic;
  return round_to(conversion.to, number, conversion.rule, is_stochastic ? rounding_draw(values.seed, index) : 0);
}

constexpr u64 convert_code(const Conversion& conversion, const ConversionValues& values, u64 code, i64 index) {
  return conversion.copies() ? code : convert_number(conversion, values, unpack(conversion.from, code), index);
}

}  // namespace stiletto
