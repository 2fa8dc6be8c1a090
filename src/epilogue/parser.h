#pragma once

#include <string_view>

#include "epilogue/graph.h"

namespace stiletto::epilogue {

// The graph of the problem's epilogue, with all of its outputs and their types. Empty text means "acc". The inputs keep
// their order; that of the nodes follows from the outputs alone, so texts that differ only in their statements' order
// give equal graphs.
//
// Throws Status::invalid_argument with the line, the column and a caret under the fault. A name that is not declared,
// and an input that is not used, are faults.
Graph parse(const GemmProblem& problem);

// Throws if no input may have this name.
void check_input_name(std::string_view name);

}  // namespace stiletto::epilogue
