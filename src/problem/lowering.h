#pragma once

#include "problem/contraction.h"
#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto {

// Validates `problem`, and lowers it for tensors that are tightly packed, start on 16 bytes and all have a batch axis,
// except the epilogue's scalars and vectors, which all entries share.
Contraction lower(const GemmProblem& problem);

}  // namespace stiletto
