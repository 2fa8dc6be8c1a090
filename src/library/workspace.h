// Plans want their workspace to start on 256 bytes, and a caller's may start anywhere.
#pragma once

#include <cstddef>

#include "stiletto/arguments.h"

namespace stiletto {

// What to ask of a caller for a plan that needs `bytes`.
std::size_t with_slack(std::size_t bytes);

// Where those bytes begin; null if there are none. The slack is demanded even where this address needs none of it, so
// that a size which works once works always.
void* aligned_start(Workspace workspace, std::size_t bytes);

}  // namespace stiletto
