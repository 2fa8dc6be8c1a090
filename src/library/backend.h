// The choice of a back end, and its planner.
#pragma once

#include "problem/plan.h"
#include "stiletto/device.h"
#include "stiletto/planning.h"

namespace stiletto {

// Checks `options`, and replaces Backend::automatic. Throws Status::unavailable if they ask for a GPU that is not
// there.
PlanOptions resolve(PlanOptions options);

// Both take resolved options.
Device device_of(const PlanOptions& options);
Offers offers_for(const Contraction& contraction, const PlanOptions& options);

}  // namespace stiletto
