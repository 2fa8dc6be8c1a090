#pragma once

#include <cstdint>

#include "gemm/random_case.h"

namespace stiletto {

// A convolution that follows from the seed and the index alone. The kinds take turns. Those of even index lie as the
// tensor cores like them: channels last, in runs of 128 bytes. A few have many tiles, or a long sum.
RandomCase convolution_case(std::uint64_t seed, std::uint64_t index);

}  // namespace stiletto
