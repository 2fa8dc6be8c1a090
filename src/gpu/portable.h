#pragma once

#include <memory>

#include "gpu/launch_list.h"

namespace stiletto::gpu {

// The plan that serves any contraction on any card.
LaunchList::Contents portable_plan(std::shared_ptr<const Contraction> contraction, const Target& target);

}  // namespace stiletto::gpu
