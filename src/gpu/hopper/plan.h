#pragma once

#include <memory>

#include "gpu/hopper/way.h"

namespace stiletto::gpu {

// `kernels` are among the way's. The plan includes its preparation, and the time does not.
std::shared_ptr<const Plan> hopper_plan(const std::shared_ptr<const HopperWay>& way, const HopperWay::Kernels& kernels,
                                        const HopperSchedule& schedule, double microseconds);

}  // namespace stiletto::gpu
