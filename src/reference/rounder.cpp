#include "reference/rounder.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "numeric/conversion.h"
#include "numeric/types.h"

namespace stiletto::reference {

Rounder::Rounder(DataType type, std::optional<Rounding> rounding)
    : format_(format_of(type)),
      rule_(plan_conversion(DataType::f32, type, {.rounding = rounding}).conversion.rule),
      is_plain_f32_(type == DataType::f32 && rule_.mode == RoundingRule::Mode::nearest_even) {
  if (rule_.mode != RoundingRule::Mode::nearest_even) return;
  relative_gap_ = format_.is_float() ? std::ldexp(0.5, -format_.mantissa_bits) : 0;
  smallest_gap_ = format_.is_float() ? std::ldexp(relative_gap_, format_.min_exponent()) : 0.5;
}

u64 Rounder::code_of(double value, double draw) const {
  const double bits = draw > 0 ? std::min(draw * 0x1p32, 0x1p32 - 1) : 0;
  return round_to(format_, unpack(value), rule_, static_cast<u32>(bits));
}

double Rounder::operator()(double value, double draw) const {
  return is_plain_f32_ ? static_cast<float>(value) : decode(format_, code_of(value, draw));
}

// Every rounding is monotonic in the value, and in the draw on either side of zero.
Interval Rounder::operator()(const Interval& interval, const Interval& draw) const {
  Interval rounded;
  const auto include = [&](double value) {
    rounded.include((*this)(value, draw.low));
    if (draw.high != draw.low) rounded.include((*this)(value, draw.high));
  };
  if (interval.low <= interval.high) include(interval.low);
  if (interval.low < interval.high) include(interval.high);
  if (interval.has_nan) include(not_a_number);  // A type without NaN makes a number of it.
  return rounded;
}

double Rounder::excess(double stored, double expected) const {
  if (!std::isfinite(stored) || !std::isfinite(expected)) return infinity;
  // The gap below a power of two is the smaller one.
  const double size = std::min(std::abs(stored), std::abs(expected));
  const double power = std::bit_cast<double>(std::bit_cast<u64>(size) & formats::f64.infinity_magnitude());
  return std::abs(stored - expected) - std::max(power * relative_gap_, smallest_gap_);
}

}  // namespace stiletto::reference
