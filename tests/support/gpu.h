#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "runtime/compiler.h"
#include "runtime/device.h"

namespace stiletto {

// On GPU 0, which is there.
inline bool uses_hopper_engine() {
  return gpu_properties(0).compute_capability == 90 && std::getenv("STILETTO_ENGINE") == nullptr;
}

}  // namespace stiletto

#define SKIP_WITHOUT_GPU() \
  if (::stiletto::gpu_count() == 0) GTEST_SKIP() << ::stiletto::why_no_gpu()

#define SKIP_WITHOUT_HOPPER() \
  SKIP_WITHOUT_GPU();         \
  if (::stiletto::gpu_properties(0).compute_capability != 90) GTEST_SKIP() << "GPU 0 is not a Hopper card"

#define SKIP_WITHOUT_NVRTC() \
  if (!::stiletto::nvrtc_version()) GTEST_SKIP() << "NVRTC is not installed"
