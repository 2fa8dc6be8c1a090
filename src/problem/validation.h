#pragma once

#include <vector>

#include "epilogue/graph.h"
#include "problem/slots.h"
#include "stiletto/problem.h"

namespace stiletto {

struct ValidProblem {
  epilogue::Graph graph;    // As the text has it.
  std::vector<Slot> slots;  // In the order of their roles, so slot i is output i.
};

// Throws Status::not_supported for a type that no engine takes in its place, and Status::invalid_argument for anything
// else that is wrong with the problem or its epilogue.
ValidProblem validate(const GemmProblem& problem);

}  // namespace stiletto
