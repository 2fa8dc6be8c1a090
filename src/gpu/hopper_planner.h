#pragma once

#include <vector>

#include "gpu/route.h"

namespace stiletto::gpu {

// Every plan of the Hopper engine, in the order of preference. The routes stand for the contraction's epilogue.
Offers hopper_offers(const Contraction& product, const std::vector<Route>& routes, const Target& target,
                     const PlanOptions& options);

}  // namespace stiletto::gpu
