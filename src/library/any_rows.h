// An example call that stands for those with any other number of rows.
#pragma once

#include <cstdint>

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto {

// The arguments that the same caller would pass for `m` rows. Their addresses are made up, and keep only
// their alignment.
//
// The matrices that a gather reads and a scatter writes keep their rows. Strides that step over all the rows grow with
// them. Those of scales stay multiples of 4 if the example's are, as `outputs_of` has them; others stay tight, or else
// multiples of 16 bytes.
GemmArguments with_rows(GemmArguments example, const GemmProblem& problem, std::int64_t m);

}  // namespace stiletto
