// An epilogue as the engines see it, with every function written out in primitives. Both throw if it is invalid.
#pragma once

#include <string>

#include "stiletto/problem.h"

namespace stiletto {

// In the epilogue language. As the same problem's epilogue it gives the same graph.
std::string epilogue_text(const GemmProblem& problem);

// In Graphviz's DOT language, with the shape of each node.
std::string epilogue_graphviz(const GemmProblem& problem);

}  // namespace stiletto
