#pragma once

#include "runtime/device.h"

namespace stiletto {

// Its published figures, for planning without one.
inline const GpuProperties a100 = {"A100", 80, 108, 163 << 10};

}  // namespace stiletto
