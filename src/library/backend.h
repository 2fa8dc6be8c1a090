// The choice of a back end, and its planner.
#pragma once

#include "problem/lowering.h"
#include "problem/plan.h"
#include "runtime/device.h"
#include "stiletto/device.h"
#include "stiletto/planning.h"
#include "stiletto/problem.h"

namespace stiletto {

// Throws for options that contradict themselves or the problem. One slice, of whatever kind, becomes SplitK::none.
PlanOptions checked(PlanOptions options, const GemmProblem& problem);

// The same, and replaces Backend::automatic. Throws Status::unavailable if they ask for a GPU that is not there.
PlanOptions resolve(PlanOptions options, const GemmProblem& problem);

// These take resolved options; or checked ones and a card, which need not be there.
Device device_of(const PlanOptions& options);
Offers offers_for(const Contraction& contraction, const PlanOptions& options, const GpuProperties* card = nullptr);
Offers offers_for(const Lowering& lowering, const Placement& placement, const PlanOptions& options,
                  const GpuProperties* card = nullptr);
// For tightly packed tensors, with the tuned plan first.
Offers ranked_offers(const Lowering& lowering, const PlanOptions& options, const GpuProperties* card = nullptr);

// For a card that need not be there. The options are checked.
Offers offers_on(const GpuProperties& card, const Contraction& contraction, const PlanOptions& options);

}  // namespace stiletto
