// GELU, SiLU and their like reach the engine as five or six primitives, and a loop for each costs as much again as the
// one function among them. So they are recognised, and run as one loop that gives the same bits.
#pragma once

#include <optional>
#include <vector>

#include "cpu/kernels.h"
#include "epilogue/graph.h"

namespace stiletto::cpu {

struct FoundActivation {
  Activation activation;
  std::vector<epilogue::NodeId> terms;  // Its argument, or two that are as wide and add up to it.
};

// The one whose result is that node. There is none if the graph has another use for its gate, which is then better
// computed once.
std::optional<FoundActivation> find_activation(const epilogue::Graph& graph, bool transposed, epilogue::NodeId result);

}  // namespace stiletto::cpu
