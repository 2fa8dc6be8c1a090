#pragma once

#include "problem/plan.h"
#include "runtime/device.h"

namespace stiletto::gpu {

// Every way that the GPU engines have to run `contraction` on such a card. Touches no GPU.
Offers plan(const Contraction& contraction, const GpuProperties& card, const PlanOptions& options);

}  // namespace stiletto::gpu
