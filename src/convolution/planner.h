// From a convolution to plain contractions that have windows, with the copies and passes around them.
//
//   planner      the epilogue's tensors become matrices, and complex numbers real ones
//   results      what an epilogue allows, and the way through the workspace for what it does not
//   correlation  the forward pass, and the sums of the other two
//   phases       the data gradient
//   folding      few channels
//   schedule     the stages, and the plan that runs them
#pragma once

#include <functional>

#include "prepare/preparation.h"
#include "problem/lowering.h"
#include "problem/plan.h"

namespace stiletto::convolution {

// An engine's planner. It may count on B to be constant only if that is the caller's.
using Planner = std::function<Offers(const Contraction&, bool reads_callers_b)>;

Offers plan(const LoweredConvolution& convolution, const prepare::Site& site, const Planner& planner);

}  // namespace stiletto::convolution
