#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/standalone/layout.h"
#include "gpu/standalone/tensors.h"

namespace stiletto::gpu::standalone {

// What a team does with its tile.
struct Program {
  std::string statements;
  std::vector<Parameter> parameters;
  // Set if one kernel cannot do the pass: a node that an earlier one should leave in memory.
  std::optional<epilogue::NodeId> obstacle;
};

// An output that needs a reduction down a strip takes it from nodes that work element by element, and has its shape.
Program write_program(const Pass& pass, const Layout& layout);

}  // namespace stiletto::gpu::standalone
