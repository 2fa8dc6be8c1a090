#pragma once

#include <memory>

#include "gpu/portable/config.h"

namespace stiletto::gpu::portable {

// Constants, the epilogue and one instruction, for kernels/portable/gemm.cuh.
KernelSource source_of(const Recipe& recipe, const Config& config, const std::shared_ptr<const Fusion>& fusion,
                       int compute_capability);

}  // namespace stiletto::gpu::portable
