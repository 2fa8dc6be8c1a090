#pragma once

#include <cstdint>

#include "support/gemm_case.h"

namespace stiletto {

struct RandomCase {
  GemmCase gemm;
  int sm_limit = 0;
  bool pdl = true;
  std::uint64_t operation = 0;  // A place in the manifest, modulo its length.
};

// It follows from the seed and the index alone, so any case of a sweep can be run by itself.
RandomCase random_case(std::uint64_t seed, std::uint64_t index);

}  // namespace stiletto
