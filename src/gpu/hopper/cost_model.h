#pragma once

#include "gpu/hopper/schedule.h"

namespace stiletto::gpu {

// How long a plan is expected to take on an H100, among others like it on a stream, with its operands not in L2.
double predicted_microseconds(const Contraction& contraction, const HopperConfig& config,
                              const HopperSchedule& schedule);

}  // namespace stiletto::gpu
