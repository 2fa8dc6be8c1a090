#pragma once

#include <hwy/targets.h>

#include <algorithm>
#include <vector>

#include "cpu/kernels.h"

namespace stiletto::cpu {

// The kernels of each target that was compiled and that this CPU can run.
inline std::vector<const Kernels*> all_kernels() {
  std::vector<const Kernels*> found;
  // Dispatch takes the best target that it is allowed, so take the best away until only the baseline is left.
  for (std::int64_t allowed = hwy::SupportedTargets(); allowed != 0; allowed &= allowed - 1) {
    hwy::SetSupportedTargetsForTest(allowed);
    if (std::ranges::find(found, &best_kernels()) == found.end()) found.push_back(&best_kernels());
  }
  hwy::SetSupportedTargetsForTest(0);
  return found;
}

}  // namespace stiletto::cpu
