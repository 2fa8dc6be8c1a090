// The least time in which a card could do a problem.
#pragma once

#include <optional>

#include "runtime/device.h"
#include "stiletto/problem.h"

namespace stiletto::profiler {

// The longer of reading the inputs once and of multiplying on tensor cores. Nothing for a card whose limits were not
// measured, or for operands of more than 16 bits.
std::optional<double> limit_seconds(const GemmProblem& problem, double beta, const GpuProperties& card);

}  // namespace stiletto::profiler
