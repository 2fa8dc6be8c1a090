#pragma once

#include <span>

#include "problem/passed.h"
#include "problem/slots.h"

namespace stiletto {

// Throws unless the arguments have just the parts that the problem declares, and say the same of them.
void check_agreement(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments);

}  // namespace stiletto
