#pragma once

#include <span>
#include <string_view>

#include "epilogue/graph.h"

namespace stiletto::epilogue {

// The graph of the problem's epilogue, with all of its outputs and their types.
Graph parse(const GemmProblem& problem);

// The graph of `text`, with `inputs` in the given order. Its output has `d_type`, which an outermost cast must agree
// with; empty text means "acc". Throws Status::invalid_argument with the line, the column and a caret under the fault.
// A name that is not declared, and an input that is not used, are faults.
Graph parse(std::string_view text, std::span<const EpilogueInput> inputs, DataType d_type);

// Throws for the faults that do not depend on D's type.
void check(std::string_view text, std::span<const EpilogueInput> inputs);

}  // namespace stiletto::epilogue
