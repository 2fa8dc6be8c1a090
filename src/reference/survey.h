#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "reference/entries.h"
#include "reference/factor.cuh"

namespace stiletto::reference {

inline constexpr double coarsest_grain = 0x1p64;

// What the error model needs to know of the numbers that one entry takes from an operand.
struct Survey {
  // The largest power of two that divides all elements, and all scales; 0 if none does. The rest of the operand is not
  // looked at once an element is found that is not whole.
  double grain = coarsest_grain, scale_grain = coarsest_grain;
  double largest = 0;    // Of the elements, in magnitude.
  double sign_bias = 0;  // |positive ones - negative ones| / all.

  bool is_whole() const { return grain >= 1; }
};

inline double grain_of(double value) {
  if (!std::isfinite(value)) return 0;
  const double size = std::abs(value);
  const auto bits = std::bit_cast<std::uint64_t>(size);
  constexpr std::uint64_t mantissa = (std::uint64_t{1} << 52) - 1;
  // Clearing the mantissa's lowest set bit takes the grain away; a power of two has no such bit.
  const double grain = (bits & mantissa) == 0 ? size : size - std::bit_cast<double>(bits & (bits - 1));
  return size == 0 ? coarsest_grain : std::min(grain, coarsest_grain);
}

// The factor is on the host. With `only_signs` a sample will do.
Survey survey(const Factor& factor, std::span<const Range> rows, std::int64_t depth, bool only_signs);

}  // namespace stiletto::reference
