#pragma once

#include "problem/plan.h"

namespace stiletto::cpu {

Offers plan(const Contraction& contraction);

}  // namespace stiletto::cpu
