// How an operand is best brought in from memory. None of it is part of a kernel's source.
#pragma once

#include "gpu/hopper/schedule.h"

namespace stiletto::gpu {

enum class Side { a, b };

struct Fetching {
  HeadStart head_start = {};
  bool in_wide_pieces = false;  // L2 fetches 256 bytes of a row for the 128 that a step asks for.
};

// `is_constant`: no kernel that may still be running writes the operand.
Fetching plan_fetching(Side side, bool is_constant, const Contraction& contraction, const HopperConfig& config,
                       const HopperSchedule& schedule, const Target& target);

}  // namespace stiletto::gpu
