// The engines read floats of 8 bits or more, with F32 scales. Any other operand is decoded into the workspace first,
// to a type that holds the results exactly, and an ordinary plan multiplies that.
#pragma once

#include <functional>

#include "problem/plan.h"
#include "stiletto/planning.h"

namespace stiletto {

using Planner = std::function<Offers(const Contraction&, const PlanOptions&)>;

// What `plan` offers for the decoded contraction, with the decoding put before each. A GPU need not be there.
Offers offers_with_decoding(const Contraction& contraction, PlanOptions options, Device device, int compute_capability,
                            const Planner& plan);

}  // namespace stiletto
