// How a conversion treats a value that its destination cannot hold. Every conversion rounds once, and gives the same
// bits on every device. docs/formats.md has the details.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace stiletto {

enum class Rounding {
  nearest_even,
  toward_zero,
  toward_positive,
  toward_negative,
  half_ulp_truncate,  // To nearest, with ties away from zero.
  half_ulp_in_place,  // The same, but subnormals round toward zero, and a TF32 keeps the 13 bits that readers ignore.
  stochastic,         // Away from zero with a chance equal to the dropped fraction.
};

// Spelled as above.
std::string_view name_of(Rounding rounding);
Rounding parse_rounding(std::string_view name);

struct ConversionOptions {
  // By default nearest_even, but toward_positive into ue8m0, so that a scale is never too small.
  std::optional<Rounding> rounding = {};
  // Whether a value out of range becomes the nearest finite one. Otherwise floats overflow and integers wrap.
  // By default integers and floats of up to 8 bits saturate, unless the conversion is a plain copy.
  std::optional<bool> saturate = {};
  // With an element's index, decides its stochastic rounding.
  std::uint64_t seed = 0;

  // These act on the exact value, in this order, before it is rounded. NaN passes through them.
  bool conjugate = false;
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
};

}  // namespace stiletto
