// --enable-best-kernel-for-fixed-shape and --enable-kernel-performance-search.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "profiler/options.h"
#include "profiler/planned_problem.h"

namespace stiletto::profiler {

// The sides of the cubes that the options ask to try for an operation; mostly none.
std::vector<std::int64_t> cubes_to_search(const OperationKind& operation, const Options& options);

// If the options ask for a race, leaves `planned` only its fastest kernel; or replaces it by the same problem on the
// cube whose fastest kernel does more flops in a second. After a fault it leaves all the kernels that raced, so that
// measuring them tells whose fault it was.
void keep_fastest(PlannedProblem& planned, const Options& options, std::span<const std::int64_t> cubes);

}  // namespace stiletto::profiler
