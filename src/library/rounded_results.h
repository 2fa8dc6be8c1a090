#pragma once

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto {

// Whether D is S32 without a cast in the epilogue, although a factor, C or an input has fractions. Whoever left D's
// type to a default will not expect them to be rounded away.
bool rounds_fractions_away(const GemmProblem& problem, const GemmArguments& arguments);

}  // namespace stiletto
