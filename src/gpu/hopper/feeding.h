// The constants of a Hopper kernel whose A is narrow or sparse; see kernels/hopper/feeding_loop.cuh.
#pragma once

#include <optional>
#include <string>

#include "gpu/hopper/config.h"

namespace stiletto::gpu {

// Fills in A's lines, the batches and the sidecars, or says why the config's tiling cannot serve.
std::optional<std::string> fit_feeding(HopperConfig& config, const Contraction& contraction);

}  // namespace stiletto::gpu
