#pragma once

#include <memory>

#include "gpu/portable/config.h"
#include "gpu/route.h"

namespace stiletto::gpu::portable {

// One plan's choices, for the contraction that its recipe's preparation leaves.
struct Choice {
  std::shared_ptr<const Recipe> recipe;
  std::shared_ptr<const Route> route;
  Config config;
  int slices;
};

LaunchList::Contents launches_for(const Choice& choice, const Target& target);

}  // namespace stiletto::gpu::portable
