#pragma once

#include "gpu/launch.h"
#include "problem/plan.h"

namespace stiletto::gpu {

// A plan or a rejection for each tiling of the Hopper engine.
Offers hopper_offers(const Contraction& contraction, const Target& target, const PlanOptions& options);

}  // namespace stiletto::gpu
