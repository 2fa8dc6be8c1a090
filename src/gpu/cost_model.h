#pragma once

#include "gpu/hopper_schedule.h"

namespace stiletto::gpu {

// How long the kernel is expected to take on an H100. It only has to rank the tilings of one contraction.
double predicted_microseconds(const Contraction& contraction, const HopperConfig& config,
                              const HopperSchedule& schedule);

}  // namespace stiletto::gpu
