// Brief timings, to choose among many ways of doing the same work.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "profiler/measurement_flags.h"
#include "profiler/timing.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

struct Placing {
  std::size_t position;  // Among the contenders.
  double seconds;
};

// Fastest first, by a brief form of `method`.
std::vector<Placing> race(std::span<const Launch> contenders, const Workload& workload, const TimingOptions& method);

// The same for plans of `problem`, on tensors that are made for the race. No result is checked.
std::vector<Placing> race(std::span<const Operation> plans, const Case& problem, const MeasurementFlags& flags);

}  // namespace stiletto::profiler
