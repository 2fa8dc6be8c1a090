#pragma once

#include "gpu/hopper/config.h"

namespace stiletto::gpu {

KernelSource hopper_source(const ChunkPlan& chunks, const HopperConfig& config);

}  // namespace stiletto::gpu
