#pragma once

#include <cstdint>
#include <string_view>

#include "stiletto/problem.h"

namespace stiletto::profiler {

// Reads "NAME=TYPE[SHAPE]" for a result of m x n, or "NAME=value" for an input that is passed by value. The shape is
// [], [COLUMNS] or [ROWS,COLUMNS], and rows other than m and 1 are a table's. A size is a number, or m or n with a
// factor or a divisor or both: "64", "2n", "n/2", "3n/4". A division rounds up, as a count of blocks does.
EpilogueInput parse_input_flag(std::string_view text, std::int64_t m, std::int64_t n);

}  // namespace stiletto::profiler
