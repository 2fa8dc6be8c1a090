#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "profiler/timing.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

// The positions of the contenders, fastest first, by a brief form of `method`.
std::vector<std::size_t> race(std::span<const Launch> contenders, const Workload& workload,
                              const TimingOptions& method);

}  // namespace stiletto::profiler
