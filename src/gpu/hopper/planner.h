#pragma once

#include "gpu/launch.h"
#include "prepare/preparation.h"
#include "problem/plan.h"

namespace stiletto::gpu {

// Every plan of the Hopper engine, in the order of preference, for a product that is not empty.
Offers hopper_offers(const prepare::Preparation& plain, const Target& target, const PlanOptions& options);

}  // namespace stiletto::gpu
