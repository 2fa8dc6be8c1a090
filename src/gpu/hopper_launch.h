#pragma once

#include <memory>

#include "gpu/hopper_schedule.h"

namespace stiletto::gpu {

std::shared_ptr<const Launch> hopper_launch(std::shared_ptr<const Contraction> contraction, const HopperConfig& config,
                                            const HopperSchedule& schedule, const Target& target);

}  // namespace stiletto::gpu
