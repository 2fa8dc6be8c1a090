#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "gpu/kernels/portable/arguments.cuh"
#include "gpu/portable/config.h"
#include "gpu/route.h"

namespace stiletto::gpu::portable {

// One launch's part in a split of K.
struct Slicing {
  Phase phase;
  int slices;
  std::size_t slots;  // Their offset in the workspace.
};

std::vector<Slicing> phases_of(int slices, std::size_t slots);

// All but what only one of the kernels knows.
Arguments<max_epilogue_arguments> bind_arguments(const Contraction& contraction, const Fusion& fusion,
                                                 std::span<const Argument> epilogue, const Slicing& slicing,
                                                 const Call& call);

// One plan's choices, for the contraction that its recipe's preparation leaves.
struct Choice {
  std::shared_ptr<const Recipe> recipe;
  std::shared_ptr<const Route> route;
  Config config;
  int slices;
};

LaunchList::Contents launches_for(const Choice& choice, const Target& target);

}  // namespace stiletto::gpu::portable
