#pragma once

#include <memory>
#include <vector>

#include "gpu/fetching.h"
#include "gpu/hopper_schedule.h"

namespace stiletto::gpu {

// What a launch takes from the rest of its plan.
struct HopperSetting {
  Fetching a, b;
  std::size_t slots_offset;  // In the workspace.
  std::shared_ptr<const ChunkPlan> chunks;
  std::vector<Argument> epilogue;
};

std::shared_ptr<const Launch> hopper_launch(const Contraction& contraction, const HopperConfig& config,
                                            const HopperSchedule& schedule, const HopperSetting& setting,
                                            const Target& target);

}  // namespace stiletto::gpu
