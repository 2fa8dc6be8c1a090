// One problem of a sweep, with the kernels that will run it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profiler/measure.h"
#include "profiler/options.h"
#include "profiler/results.h"
#include "profiler/tuner.h"

namespace stiletto::profiler {

struct PlannedProblem {
  ProblemResult result;
  Settings as_asked;
  Case problem;
  std::vector<Operation> operations;  // None for a list.
  std::vector<OurKernel> kernels;
  Variant variant = {};
  std::vector<std::string> warnings = {};  // Of what was asked of them in vain.
};

std::vector<OurKernel> kernels_of(const std::vector<Operation>& operations);

// The kernels are a tuner's candidates, if there is one. Throws Status::not_supported if no kernel serves the problem,
// and Status::invalid_argument if it makes no sense.
PlannedProblem plan_problem(const Options& options, const Sweep& sweep, std::int64_t index, Tuner* tuner);

// The same problem at another m, n and k.
PlannedProblem plan_problem(const Options& options, const PlannedProblem& like, const Shape& size);

}  // namespace stiletto::profiler
