// Unrelated products of one kernel, in one launch. Each has its own arguments, and its own part of the grid.
#pragma once

#include <span>

#include "gpu/hopper_launch.h"

namespace stiletto::gpu {

struct ListMember {
  const HopperLaunch* launch;
  const Call* call;
};

// `kernel` is the listed form of theirs. Members whose arguments no longer fit go into further launches.
void enqueue_list(const Kernel& kernel, std::span<ListMember> members, const Target& target);

}  // namespace stiletto::gpu
