#include "numeric/conversion.h"
#include "numeric/decimal.h"
#include "numeric/names.h"
#include "numeric/scalar.h"
#include "numeric/types.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "stiletto/scalar.h"

namespace stiletto {
namespace {

struct Parts {
  Number real;
  std::optional<Number> imaginary;
};

// "1", "2i" or "1-2i"; also with "j" and in parentheses, as Python prints them.
std::optional<Parts> read_parts(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  const auto is_unit = [&text] { return text == "i" || text == "j"; };
  const std::optional<Number> first = take_decimal(text);
  if (!first) return std::nullopt;
  if (text.empty()) return Parts{*first, std::nullopt};
  if (is_unit()) return Parts{{}, first};
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const std::optional<Number> second = take_decimal(text);
  if (!second || !is_unit()) return std::nullopt;
  return Parts{*first, second};
}

// Text keeps 128 bits, and wrapping needs those down to the units and 32 more for stochastic rounding.
bool is_too_large_to_wrap(const Number& number) { return number.exponent >= 32; }

std::string quote(std::string_view text) {
  constexpr std::size_t max_shown = 60;
  return fmt::format("'{}{}'", text.substr(0, max_shown), text.size() > max_shown ? "..." : "");
}

std::string part_to_string(const Format& format, u64 code) {
  if (!format.is_float()) {
    const Number number = unpack(format, code);
    return fmt::format("{}{}", number.negative ? "-" : "", number.significand);
  }
  // The shortest text that E4M3 reads as 448 is 500, which would mislead. So narrow floats print all of their digits.
  const double value = decode(format, code);
  if (format.bits <= 8) return fmt::format("{:.100g}", value);
  return format.bits == 64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

}  // namespace

bool is_number(std::string_view text) { return read_parts(lower_case(text)).has_value(); }

Scalar parse_scalar(std::string_view text, DataType type, const ConversionOptions& options, std::int64_t index) {
  const std::optional<Parts> parts = read_parts(lower_case(text));
  if (!parts)
    fail(Status::invalid_argument, "{} is not a number; write one such as -12, 0.3, 1e-5, inf or {}", quote(text),
         is_complex(type) ? "1.5-2i" : "nan");
  if (parts->imaginary && !is_complex(type))
    fail(Status::invalid_argument, "{} is complex, but {} is not; use a complex type", quote(text), name_of(type));

  const ConversionPlan plan = plan_conversion(parts->imaginary ? DataType::cf64 : DataType::f64, type, options);
  const bool wraps = !plan.conversion.to.is_float() && !plan.conversion.rule.saturate;
  const auto convert_part = [&](const Number& number, std::int64_t part_index) {
    if (wraps && is_too_large_to_wrap(number))
      fail(Status::invalid_argument, "{} is too large to wrap into {}; stay below 2^95, or saturate", quote(text),
           name_of(type));
    return convert_number(plan.conversion, plan.values, number, part_index);
  };
  if (!is_complex(type)) return {type, convert_part(parts->real, index)};
  return {type, convert_part(parts->real, 2 * index),
          parts->imaginary ? convert_part(*parts->imaginary, 2 * index + 1) : 0};
}

std::string to_string(const Scalar& value) {
  const Format& format = format_of(value.type);
  std::string real = part_to_string(format, value.code);
  if (!is_complex(value.type)) return real;
  const std::string imaginary = part_to_string(format, value.imaginary_code);
  return fmt::format("{}{}{}i", real, imaginary.starts_with('-') ? "" : "+", imaginary);
}

}  // namespace stiletto
