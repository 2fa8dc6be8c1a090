// Plans for kernels/portable/depthwise.cuh.
#pragma once

#include <memory>
#include <vector>

#include "gpu/route.h"

namespace stiletto::gpu::portable {

// None unless the plain contraction is a convolution with narrow groups, whose epilogue works element by element.
std::vector<std::shared_ptr<const Plan>> depthwise_plans(const Contraction& contraction, const Route& route,
                                                         const Target& target, const PlanOptions& options);

}  // namespace stiletto::gpu::portable
