#pragma once

#include <optional>
#include <string>

#include "gpu/hopper/config.h"

namespace stiletto::gpu {

// Fits the epilogue into a kernel whose tiling, role and operands are set: how wide its chunks are, which loop it runs
// in, and what the spare registers hold. Returns why it does not fit, if so.
std::optional<std::string> fit_epilogue(HopperConfig& config, const Contraction& contraction, const ChunkPlan& chunks);

}  // namespace stiletto::gpu
