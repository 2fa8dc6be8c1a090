#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "gpu/launch.h"

namespace stiletto::gpu {

// The copies that bring a contraction's operands within reach of TMA and wgmma.
struct Repacking {
  Contraction contraction;  // With each copied operand as it lies in the workspace.
  std::vector<std::shared_ptr<const Launch>> launches = {};
  std::size_t copied_bytes = 0;
  bool copies_a = false, copies_b = false;
};

Repacking repack_for_hopper(const Contraction& contraction, Arena& arena, const Target& target);

}  // namespace stiletto::gpu
