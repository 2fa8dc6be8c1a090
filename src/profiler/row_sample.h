#pragma once

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::profiler {

struct RowSample {
  GemmProblem problem;
  GemmArguments arguments;
};

// The same call on evenly spaced rows, the last among them, so that every tile of a tall result is seen. All the rows
// if there are few, or if several share a scale.
RowSample sample_rows(const GemmProblem& problem, const GemmArguments& arguments);

}  // namespace stiletto::profiler
