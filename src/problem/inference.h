#pragma once

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto {

// The sizes, types and layouts that the views imply; the epilogue's text is left empty. M and K are A's, N is B's and
// the batch count is D's. Whether the other views agree is for lowering to check.
GemmProblem infer_problem(const GemmArguments& arguments);

}  // namespace stiletto
