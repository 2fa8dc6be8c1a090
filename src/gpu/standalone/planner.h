// Graphs without a product: those of `apply`, and what of an epilogue a GEMM kernel leaves undone.
#pragma once

#include <memory>
#include <vector>

#include "gpu/launch.h"
#include "problem/pass.h"

namespace stiletto::gpu {

struct Standalone {
  std::vector<std::shared_ptr<const Launch>> launches;
  double microseconds = 0;  // Predicted.
};

// Serves any pass without a product, on any card. The order in which a row is reduced depends on its length alone.
Standalone plan_standalone(const Pass& pass, Arena& arena, const Target& target);

}  // namespace stiletto::gpu
