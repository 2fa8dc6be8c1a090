// A * B in float64, a panel at a time, so that a result of any size needs bounded memory.
#pragma once

#include <functional>
#include <span>

#include "reference/matrix.cuh"
#include "runtime/compiler.h"
#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::reference {

// Computes on the device where A lives, and hands over each panel's sums in host memory, row-major.
void for_each_panel(const GemmProblem& problem, const GemmArguments& arguments,
                    const std::function<void(const Panel&, std::span<const Sum>)>& visit);

// Calls visit(first, end) on all cores, for bands of rows that hold enough elements to be worth a task.
void for_each_band(std::int64_t rows, std::int64_t columns,
                   const std::function<void(std::int64_t, std::int64_t)>& visit);

KernelSource gpu_sums_source(int compute_capability);

}  // namespace stiletto::reference
