#pragma once

#include <string_view>

#include "problem/passed.h"
#include "stiletto/problem.h"

namespace stiletto {

// The sizes, types and layouts that the views imply. It depends on nothing of a view but its type, its shape and
// `layout_of`. The text says which inputs are tables and indices. Whether the views agree is for lowering to check.
//
// M and K are A's, and N is B's. The batch count is that of the first output with three axes, or else that of any
// other tensor which has more than one entry. So a view of no axes can stand for a D that is yet to be allocated.
GemmProblem infer_problem(const Passed& arguments, std::string_view epilogue = {});

// The same without a product. M comes from broadcasting the inputs, and N is the width of the widest. The first output
// gives the length of an axis that no input has.
GemmProblem infer_problem_without_product(const Passed& arguments, std::string_view epilogue);

}  // namespace stiletto
