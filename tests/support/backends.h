#pragma once

#include <gtest/gtest.h>

#include <ostream>

#include "stiletto/planning.h"
#include "support/gpu.h"

namespace stiletto {

inline void PrintTo(Backend backend, std::ostream* stream) { *stream << (backend == Backend::cuda ? "Gpu" : "Cpu"); }

// Its tests run twice, with names that end in /Cpu and /Gpu.
class OnEachBackend : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::cuda) {
      SKIP_WITHOUT_GPU();
    }
  }

  static Device device() { return GetParam() == Backend::cuda ? Device::cuda() : Device::host(); }
};

#define RUN_ON_EACH_BACKEND(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Backend::cpu, Backend::cuda), testing::PrintToStringParamName())

}  // namespace stiletto
