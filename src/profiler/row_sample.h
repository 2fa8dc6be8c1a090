#pragma once

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::profiler {

struct RowSample {
  GemmProblem problem;
  GemmArguments arguments;
  Tensor ends = {};  // Of its groups.
};

// The same call of a Workload on evenly spaced rows, the last among them, so that every tile of a tall result is seen.
// All the rows if there are few, if several share a scale, if a row's result depends on its number or on other rows, or
// if the rows are not evenly spaced in memory.
// Of a convolution, the first and the last image.
RowSample sample_rows(const GemmProblem& problem, const GemmArguments& arguments);

}  // namespace stiletto::profiler
