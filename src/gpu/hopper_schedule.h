#pragma once

#include "gpu/hopper_config.h"

namespace stiletto::gpu {

// How a kernel's tiles are spread over the card. None of it is part of the kernel's source.
struct HopperSchedule {
  HopperSchedule(const Contraction& contraction, const HopperConfig& config, const Target& target);

  TileIndex patches;  // How many there are along each axis. A cluster computes one at a time.
  int clusters;
  int band_width;
  bool bands_of_rows;
  int filled_steps, k_steps;

  std::int64_t patch_count() const { return std::int64_t{patches.batch} * patches.row * patches.column; }
  std::int64_t waves() const { return divide_up(patch_count(), clusters); }
};

}  // namespace stiletto::gpu
