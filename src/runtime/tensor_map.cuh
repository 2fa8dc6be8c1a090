#pragma once

#include "runtime/integers.cuh"

namespace stiletto {

// The driver's CUtensorMap.
struct alignas(128) TensorMap {
  u64 opaque[16];
};

}  // namespace stiletto
