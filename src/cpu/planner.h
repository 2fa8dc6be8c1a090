#pragma once

#include "problem/plan.h"

namespace stiletto::cpu {

// Takes a contraction before preparation, and serves every one.
Offers plan(Contraction contraction);

}  // namespace stiletto::cpu
