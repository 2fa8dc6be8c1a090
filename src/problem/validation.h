#pragma once

#include "stiletto/problem.h"

namespace stiletto {

// Checks all of `problem` but its epilogue's text, which the parser does. Throws Status::not_supported for a type that
// no engine takes in its place, and Status::invalid_argument for anything else.
void validate(const GemmProblem& problem);

}  // namespace stiletto
