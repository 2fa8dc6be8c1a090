#include "numeric/conversion.h"

#include <algorithm>
#include <cmath>

#include "numeric/types.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

using Mode = RoundingRule::Mode;

static_assert(static_cast<int>(Rounding::stochastic) == static_cast<int>(Mode::stochastic));

Mode mode_of(Rounding rounding) {
  name_of(rounding);  // Throws for a value outside the enumeration.
  return static_cast<Mode>(rounding);
}

std::string_view identifier_of(const Format& format) {
  return identifier_of(std::ranges::find(type_rows, format, &TypeRow::format)->type);
}

}  // namespace

ConversionPlan plan_conversion(DataType from, DataType to, const ConversionOptions& options) {
  if (is_complex(from) && !is_complex(to))
    fail(Status::invalid_argument, "convert: {} to {} would lose the imaginary part; convert to a complex type",
         name_of(from), name_of(to));
  if (std::isunordered(options.min, options.max) || options.min > options.max)
    fail(Status::invalid_argument, "convert: min is {} and max is {}; give two numbers, the lesser as min", options.min,
         options.max);

  const ConversionOptions defaults;
  Conversion conversion{.from = format_of(from),
                        .to = format_of(to),
                        .conjugates = options.conjugate && is_complex(from),
                        .clamps = options.min != defaults.min || options.max != defaults.max};
  const Rounding default_rounding = to == DataType::ue8m0 ? Rounding::toward_positive : Rounding::nearest_even;
  const bool default_saturation = saturates_by_default(conversion.to) && !conversion.copies();
  conversion.rule = {mode_of(options.rounding.value_or(default_rounding)),
                     options.saturate.value_or(default_saturation)};
  return {from, to, conversion, {options.seed, options.min, options.max}};
}

std::string source_of(const Conversion& conversion) {
  return fmt::format(
      "stiletto::Conversion{{stiletto::formats::{}, stiletto::formats::{}, {{stiletto::RoundingRule::Mode::{}, {}}}, "
      "{}, {}}}",
      identifier_of(conversion.from), identifier_of(conversion.to),
      name_of(static_cast<Rounding>(conversion.rule.mode)), conversion.rule.saturate, conversion.conjugates,
      conversion.clamps);
}

}  // namespace stiletto
