#pragma once

#include "gpu/launch.h"
#include "problem/plan.h"

namespace stiletto::gpu {

// The engine that serves any contraction on any card, unless the options ask for a split of K that it does not have.
// The contraction has a product that is not empty, and is as lowering left it: each plan brings its own preparation.
Offers portable_offers(const Contraction& contraction, const Target& target, const PlanOptions& options);

}  // namespace stiletto::gpu
