#pragma once

#include <limits>
#include <string_view>

#include "epilogue/primitives.h"

namespace stiletto::epilogue {

enum class Reduction { sum, prod, max, min, amax };

// An engine combines the values in an order of its own that is the same in every run. Reducing the results of parts
// once more, in the same way, gives that of the whole.
struct ReductionInfo {
  Reduction reduction;
  std::string_view name;
  Primitive combine;
  float identity;  // The result for no values, and what stands in for those beyond an edge.
  bool of_magnitudes = false;
};

inline constexpr ReductionInfo reductions[] = {
    {Reduction::sum, "sum", Primitive::add, 0},
    {Reduction::prod, "prod", Primitive::multiply, 1},
    {Reduction::max, "max", Primitive::maximum, -std::numeric_limits<float>::infinity()},
    {Reduction::min, "min", Primitive::minimum, std::numeric_limits<float>::infinity()},
    {Reduction::amax, "amax", Primitive::maximum, 0, true},
};

constexpr const ReductionInfo& info_of(Reduction reduction) { return reductions[static_cast<int>(reduction)]; }

}  // namespace stiletto::epilogue
