#pragma once

#include <memory>
#include <vector>

#include "gpu/route.h"

namespace stiletto::gpu {

// The plan that serves any contraction on any card, by the first of the routes that suits its chunks.
std::shared_ptr<const Plan> portable_plan(const Contraction& product, const std::vector<Route>& routes,
                                          const Target& target);

}  // namespace stiletto::gpu
