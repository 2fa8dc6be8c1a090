#pragma once

#include <vector>

#include "gpu/hopper/config.h"

namespace stiletto::gpu {

// Those that the planner considers, for each of the main loops.
std::vector<Tiling> tilings_for(const Reading& reading, bool gates_rows, bool convolves);

}  // namespace stiletto::gpu
