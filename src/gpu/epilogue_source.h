// A fusion as device code. Nothing that a user typed reaches it: inputs go by their position, and constants by their
// bits.
#pragma once

#include <string>

#include "gpu/chunk_plan.h"

namespace stiletto::gpu {

struct EpilogueSetting {
  bool uses_ring = false;
  bool sums_are_integers = false;  // The floats that hold them have the bits of S32.
};

// `struct Epilogue`, with a struct for each section: its staged `Stores`, its `Loads`, and an `apply` that takes a
// chunk's sums to the sinks.
std::string epilogue_struct(const ChunkPlan& plan, int chunk_columns, EpilogueSetting setting = {});

}  // namespace stiletto::gpu
