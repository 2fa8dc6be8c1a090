#pragma once

#include <memory>
#include <vector>

#include "gpu/hopper/fetching.h"
#include "gpu/hopper/schedule.h"

namespace stiletto::gpu {

// What a launch takes from the rest of its plan.
struct HopperSetting {
  Fetching a, b;
  std::size_t slots_offset;  // In the workspace.
  std::shared_ptr<const ChunkPlan> chunks;
  std::vector<Argument> epilogue;
};

class HopperLaunch : public Launch {
 public:
  // With room for the most that any kernel declares, of which this one's takes the first `argument_bytes`.
  using Arguments = HopperArguments<max_epilogue_maps + max_sidecars, max_epilogue_arguments>;

  virtual void fill(Arguments& arguments, const Call& call) const = 0;
  virtual std::size_t argument_bytes() const = 0;
  virtual const HopperSetting& setting() const = 0;
  virtual const HopperWork& work() const = 0;
  virtual const LaunchShape& shape() const = 0;
  virtual KernelSource listed_source(Listing listing) const = 0;
};

std::shared_ptr<const Launch> hopper_launch(const Contraction& contraction, const HopperConfig& config,
                                            const HopperSchedule& schedule, const HopperSetting& setting,
                                            const Target& target);

}  // namespace stiletto::gpu
