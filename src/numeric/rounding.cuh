// The definition of every conversion, for host and device code alike.
//
//   code --unpack--> Number, which holds any code of any format exactly --round_to--> code
//
// So any pair of formats rounds once. Only integer arithmetic is used, and neither the compiler's flags nor the
// processor's floating-point modes can change a bit. Every faster path is tested against this one.
#pragma once

#include "numeric/formats.cuh"

namespace stiletto {

// A conversion's options, with nothing left to default.
struct RoundingRule {
  // The public Rounding, whose header needs the standard library.
  enum class Mode {
    nearest_even,
    toward_zero,
    toward_positive,
    toward_negative,
    half_ulp_truncate,
    half_ulp_in_place,
    stochastic,
  };

  Mode mode = Mode::nearest_even;
  bool saturate = false;
};

// A finite one is ±(significand + fraction / 2^64) * 2^exponent.
struct Number {
  enum class Kind { finite, infinite, nan };

  Kind kind = Kind::finite;
  bool negative = false;
  u64 significand = 0;
  int exponent = 0;
  u64 fraction = 0;  // Only text needs more than 64 bits. It is 0 when the significand is.
};

constexpr Number unpack(Format format, u64 code) {
  const bool negative = (code & format.sign_bit()) != 0;
  if (!format.is_float()) return {Number::Kind::finite, negative, (negative ? 0 - code : code) & low_bits(format.bits)};

  const u64 magnitude = (code >> format.padding_bits) & format.magnitude_mask();
  if (magnitude > format.max_magnitude())
    return {magnitude == format.infinity_magnitude() && format.specials == Specials::infinity_and_nan
                ? Number::Kind::infinite
                : Number::Kind::nan,
            negative};
  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits) - format.bias;
  const u64 mantissa = magnitude & low_bits(format.mantissa_bits);
  // A subnormal has the exponent of the smallest normal number, without its leading one.
  if (exponent < format.min_exponent())
    return {Number::Kind::finite, negative, mantissa, format.min_exponent() - format.mantissa_bits};
  return {Number::Kind::finite, negative, mantissa + (u64{1} << format.mantissa_bits), exponent - format.mantissa_bits};
}

constexpr Number unpack(double value) { return unpack(formats::f64, __builtin_bit_cast(u64, value)); }

namespace rounding_steps {

using Mode = RoundingRule::Mode;

// For bits other than 0.
constexpr int highest_bit(u64 bits) {
#ifdef __CUDA_ARCH__
  if (!__builtin_is_constant_evaluated()) return 63 - __clzll(static_cast<i64>(bits));
  int position = 0;
  while (bits >>= 1) ++position;
  return position;
#else
  return 63 - __builtin_clzll(bits);
#endif
}

// A magnitude as a count of some unit. The fraction's lowest bit also stands for anything below it, so a value just
// off a tie or a whole number is never taken for one.
struct Units {
  u64 whole = 0;  // Modulo 2^64.
  u64 fraction = 0;
};

constexpr Units in_units(const Number& number, int unit_exponent) {
  const u64 high = number.significand, low = number.fraction;
  const int shift = unit_exponent - number.exponent;
  if (shift <= -64) return {};
  if (shift == 0) return {high, low};
  if (shift < 0) return {high << -shift | low >> (64 + shift), low << -shift};
  if (shift < 64) return {high >> shift, high << (64 - shift) | low >> shift | u64{(low & low_bits(shift)) != 0}};
  if (shift < 128) return {0, high >> (shift - 64) | u64{((high & low_bits(shift - 64)) | low) != 0}};
  return {0, u64{high != 0}};
}

constexpr bool truncates(Mode mode, bool negative) {
  return mode == Mode::toward_zero || mode == (negative ? Mode::toward_positive : Mode::toward_negative);
}

constexpr bool rounds_away(Units units, bool negative, Mode mode, u32 random) {
  constexpr u64 half = u64{1} << 63;
  switch (mode) {
    case Mode::nearest_even: return (units.fraction | (units.whole & 1)) > half;
    case Mode::half_ulp_truncate:
    case Mode::half_ulp_in_place: return units.fraction >= half;
    case Mode::stochastic: return (units.fraction >> 32) > random;
    default: return units.fraction != 0 && !truncates(mode, negative);
  }
}

constexpr u64 round_to_integer(Format format, const Number& number, RoundingRule rule, u32 random) {
  if (number.kind == Number::Kind::nan) return 0;
  const Units units = in_units(number, 0);
  u64 magnitude = units.whole + u64{rounds_away(units, number.negative, rule.mode, random)};
  const bool exceeds_64_bits =
      magnitude < units.whole || (number.significand != 0 && number.exponent + highest_bit(number.significand) >= 64);
  const u64 limit = number.negative ? format.sign_bit() : low_bits(format.bits) - format.sign_bit();
  // Infinity has no low bits to wrap to.
  if (number.kind == Number::Kind::infinite || (rule.saturate && (exceeds_64_bits || magnitude > limit)))
    magnitude = limit;
  return (number.negative ? 0 - magnitude : magnitude) & low_bits(format.bits);
}

// As if the format's exponents had no upper end: any result above max_magnitude() is an overflow.
constexpr u64 round_magnitude(Format format, const Number& number, Mode mode, u32 random) {
  if (number.significand == 0) return 0;
  int exponent = number.exponent + highest_bit(number.significand);
  if (exponent > format.max_exponent()) return format.max_magnitude() + 1;
  if (exponent < format.min_exponent()) {
    exponent = format.min_exponent();
    if (mode == Mode::half_ulp_in_place) mode = Mode::toward_zero;
  }
  const Units units = in_units(number, exponent - format.mantissa_bits);
  // The leading one of a normal number, and a carry out of the mantissa, each add one to the exponent's field.
  const u64 magnitude = (static_cast<u64>(exponent - format.min_exponent()) << format.mantissa_bits) + units.whole +
                        u64{rounds_away(units, number.negative, mode, random)};
  const u64 skipped = format.has_subnormals ? 0 : u64{1} << format.mantissa_bits;
  return magnitude < skipped ? 0 : magnitude - skipped;
}

constexpr u64 round_to_float(Format format, const Number& number, RoundingRule rule, u32 random) {
  if (number.kind == Number::Kind::nan) return format.nan_code();
  const bool finite = number.kind == Number::Kind::finite;
  u64 magnitude = finite ? round_magnitude(format, number, rule.mode, random) : format.max_magnitude() + 1;

  if (number.negative && !format.is_signed) {
    const bool is_zero = finite && (format.has_subnormals ? magnitude == 0 : number.significand == 0);
    return is_zero || rule.saturate ? 0 : format.nan_code();
  }
  if (magnitude > format.max_magnitude()) {
    if (rule.saturate || format.specials == Specials::none || (finite && truncates(rule.mode, number.negative)))
      magnitude = format.max_magnitude();
    else if (format.specials == Specials::nan_only)
      return format.nan_code();
    else
      magnitude = format.infinity_magnitude();
  }
  return (number.negative ? format.sign_bit() : 0) | magnitude << format.padding_bits;
}

// The F32 sum of the number and half a TF32 ulp. Tensor cores ignore the low 13 bits, which finishes the rounding.
constexpr u64 add_half_tf32_ulp(const Number& number, bool saturate) {
  const u64 rounded = round_to_float(formats::tf32, number, {Mode::half_ulp_in_place, false}, 0);
  if (unpack(formats::tf32, rounded).kind != Number::Kind::finite)
    return round_to_float(formats::tf32, number, {Mode::half_ulp_in_place, saturate}, 0);

  const u64 single = round_to_float(formats::f32, number, {Mode::toward_zero, false}, 0);
  Number sum = unpack(formats::f32, single);
  if (sum.significand >> formats::f32.mantissa_bits == 0) return single;
  sum.significand += u64{1} << (formats::tf32.padding_bits - 1);
  return round_to_float(formats::f32, sum, {}, 0);
}

}  // namespace rounding_steps

// Only stochastic rounding reads `random`, which should be uniform.
constexpr u64 round_to(Format format, const Number& number, RoundingRule rule = {}, u32 random = 0) {
  if (!format.is_float()) return rounding_steps::round_to_integer(format, number, rule, random);
  if (format == formats::tf32 && rule.mode == RoundingRule::Mode::half_ulp_in_place)
    return rounding_steps::add_half_tf32_ulp(number, rule.saturate);
  return rounding_steps::round_to_float(format, number, rule, random);
}

// Narrow floats and integers saturate unless told otherwise, as the GPU's instructions do.
constexpr bool saturates_by_default(Format format) { return !format.is_float() || format.bits <= 8; }

// Exact, except for integers of more than 53 bits.
constexpr double decode(Format format, u64 code) {
  return __builtin_bit_cast(double, round_to(formats::f64, unpack(format, code)));
}

constexpr u64 encode(Format format, double value) {
  return round_to(format, unpack(value), {.saturate = saturates_by_default(format)});
}

}  // namespace stiletto
