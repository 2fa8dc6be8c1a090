#pragma once

#include "runtime/compiler.h"
#include "stiletto/fill.h"

namespace stiletto {

// One kernel serves every type and distribution.
KernelSource fill_kernel_source(int compute_capability);

}  // namespace stiletto
