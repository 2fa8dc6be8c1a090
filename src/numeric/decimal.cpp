// Going through a double would round twice. Instead digits * 10^e = digits * 5^e * 2^e is worked out in a long integer,
// whose top 128 bits, and whether any bit below them is set, decide every rounding.
#include "numeric/decimal.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace stiletto {
namespace {

// digits * 10^exponent, without leading zeros.
struct Decimal {
  std::string digits;
  std::int64_t exponent = 0;
};

class LongInteger {
 public:
  void multiply_and_add(u32 factor, u32 addend) {
    u64 carry = addend;
    for (u32& limb : limbs_) {
      carry += u64{limb} * factor;
      limb = static_cast<u32>(carry);
      carry >>= 32;
    }
    if (carry != 0) limbs_.push_back(static_cast<u32>(carry));
  }

  void append_zero_limbs(int count) {
    limbs_.insert(limbs_.begin(), count, 0);
    exponent_ -= 32 * count;
  }

  void divide(u32 divisor) {
    u64 remainder = 0;
    for (auto limb = limbs_.rbegin(); limb != limbs_.rend(); ++limb) {
      remainder = remainder << 32 | *limb;
      *limb = static_cast<u32>(remainder / divisor);
      remainder %= divisor;
    }
    inexact_ = inexact_ || remainder != 0;
    if (limbs_.back() == 0) limbs_.pop_back();
  }

  // Needs at least four limbs.
  Number times_power_of_two(int exponent) {
    const int spare_bits = 31 - rounding_steps::highest_bit(limbs_.back());
    multiply_and_add(u32{1} << spare_bits, 0);
    const auto top = limbs_.rbegin();
    const bool inexact = inexact_ || std::any_of(top + 4, limbs_.rend(), [](u32 limb) { return limb != 0; });
    return {.significand = u64{top[0]} << 32 | top[1],
            .exponent = exponent + exponent_ - spare_bits + 32 * (static_cast<int>(limbs_.size()) - 2),
            .fraction = u64{top[2]} << 32 | top[3] | (inexact ? 1 : 0)};
  }

 private:
  std::vector<u32> limbs_;  // Lowest first. The last is not 0.
  int exponent_ = 0;        // Of the lowest bit.
  bool inexact_ = false;
};

Number to_binary(Decimal decimal) {
  // A rounding boundary of F64 has at most 768 digits. Later ones matter only in being there.
  constexpr std::size_t max_digits = 800;
  // Beyond 10^±400 all values round alike.
  constexpr int max_power = 400, beyond_all_formats = 2000;
  // The most factors of 5 that fit in a limb.
  constexpr int fives_per_limb = 13;

  if (decimal.digits.empty()) return {};
  const std::int64_t power = decimal.exponent + std::ssize(decimal.digits);
  if (std::abs(power) > max_power)
    return {.significand = 1, .exponent = power > 0 ? beyond_all_formats : -beyond_all_formats};
  if (decimal.digits.size() > max_digits) {
    decimal.digits[max_digits] = decimal.digits.find_first_not_of('0', max_digits) == std::string::npos ? '0' : '1';
    decimal.digits.resize(max_digits + 1);
  }
  const auto exponent = static_cast<int>(power - std::ssize(decimal.digits));

  LongInteger value;
  for (const char digit : decimal.digits) value.multiply_and_add(10, digit - '0');
  value.append_zero_limbs(4 + divide_up(std::max(-exponent, 0), fives_per_limb));
  for (int fives = std::abs(exponent); fives > 0; fives -= fives_per_limb) {
    u32 factor = 1;
    for (int i = 0; i < std::min(fives, fives_per_limb); ++i) factor *= 5;
    if (exponent > 0)
      value.multiply_and_add(factor, 0);
    else
      value.divide(factor);
  }
  return value.times_power_of_two(exponent);
}

bool take(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  return true;
}

// Whether it was a minus.
bool take_sign(std::string_view& text) { return !take(text, "+") && take(text, "-"); }

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<Number> take_magnitude(std::string_view& text) {
  if (take(text, "infinity") || take(text, "inf")) return Number{Number::Kind::infinite};
  if (take(text, "nan")) return Number{Number::Kind::nan};

  const std::string_view whole = take_digits(text), fraction = take(text, ".") ? take_digits(text) : "";
  if (whole.empty() && fraction.empty()) return std::nullopt;
  Decimal decimal{std::string(whole).append(fraction), -std::ssize(fraction)};
  decimal.digits.erase(0, decimal.digits.find_first_not_of('0'));

  if (take(text, "e")) {
    constexpr std::int64_t longer_than_any_text = std::int64_t{1} << 56;
    const bool negative = take_sign(text);
    const std::string_view digits = take_digits(text);
    if (digits.empty()) return std::nullopt;
    std::int64_t exponent = 0;
    for (const char digit : digits) exponent = std::min(10 * exponent + (digit - '0'), longer_than_any_text);
    decimal.exponent += negative ? -exponent : exponent;
  }
  return to_binary(std::move(decimal));
}

}  // namespace

std::optional<Number> take_decimal(std::string_view& text) {
  std::string_view rest = text;
  const bool negative = take_sign(rest);
  std::optional<Number> number = take_magnitude(rest);
  if (!number) return std::nullopt;
  number->negative = negative;
  text = rest;
  return number;
}

}  // namespace stiletto
