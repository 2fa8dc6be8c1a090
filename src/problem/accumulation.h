// The nodes that make an epilogue's `acc` from the bare sum.
#pragma once

#include <span>
#include <string>

#include "epilogue/graph.h"
#include "problem/placement.h"
#include "problem/slots.h"

namespace stiletto {

// A user's input keeps its name. The others get names that no user's can have, such as "gemm.alpha".
std::string name_in_graph(const Slot& slot);

// `written` with the scales, alpha, beta and C before it.
epilogue::Graph with_accumulation(const epilogue::Graph& written, const GemmProblem& problem,
                                  std::span<const Slot> slots, Factors factors);

}  // namespace stiletto
