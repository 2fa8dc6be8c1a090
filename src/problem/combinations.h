#pragma once

#include "stiletto/problem.h"

namespace stiletto {

// Throws, as `validate` does, unless complex numbers, sparsity, structure and `math` go with each other and with the
// operands' types.
void check_combinations(const GemmProblem& problem);

}  // namespace stiletto
