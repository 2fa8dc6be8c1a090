// The engines read floats of 8 bits or more, with F32 scales. Any other operand is decoded into the workspace first,
// to a type that holds the results exactly, and an ordinary plan multiplies that.
#pragma once

#include <functional>

#include "problem/plan.h"

namespace stiletto {

// What `plan` offers for the decoded contraction, with the decoding put before each. A GPU need not be there.
Offers offers_with_decoding(const Contraction& contraction, Device device, int compute_capability,
                            const std::function<Offers(const Contraction&)>& plan);

}  // namespace stiletto
