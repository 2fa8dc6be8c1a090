#pragma once

#include "runtime/compiler.h"
#include "stiletto/compare.h"

namespace stiletto {

// One kernel serves every type and tolerance.
KernelSource compare_kernel_source(int compute_capability);

}  // namespace stiletto
