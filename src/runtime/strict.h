#pragma once

#include "runtime/compiler.h"

namespace stiletto {

// Throws in strict mode, which `set_strict` turns on and off.
void check_may_compile(const KernelSource& source);

}  // namespace stiletto
