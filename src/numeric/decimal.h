#pragma once

#include <optional>
#include <string_view>

#include "numeric/rounding.cuh"

namespace stiletto {

// Takes a number from the front of lower-case text: an optional sign, then "inf", "infinity", "nan", or digits with an
// optional point and exponent. The result rounds in any format and mode as the exact decimal value would.
// Gives nothing, and leaves the text alone, if it starts with no number.
std::optional<Number> take_decimal(std::string_view& text);

}  // namespace stiletto
