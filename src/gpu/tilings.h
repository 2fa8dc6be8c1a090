#pragma once

#include <vector>

#include "gpu/hopper_config.h"

namespace stiletto::gpu {

// Those that the planner considers, for one of the two main loops.
std::vector<Tiling> tilings_for(bool promotes, bool gates_rows);

}  // namespace stiletto::gpu
