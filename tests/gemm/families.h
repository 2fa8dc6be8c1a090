// Random cases for each family of operations, composed with epilogues, strides and batches. As with `random_case`, each
// follows from the seed and the index alone. Those of even index lie as the fast kernels like them: K contiguous, lines
// on 16 bytes, and round lengths along K.
#pragma once

#include <cstdint>

#include "gemm/random_case.h"

namespace stiletto {

// Groups of all kinds, with gather and scatter.
RandomCase grouped_case(std::uint64_t seed, std::uint64_t index);
// Narrow weights with scales and zero points, and operands that both have block scales.
RandomCase mixed_case(std::uint64_t seed, std::uint64_t index);
// TF32, F32, F64, F16 sums, integers and bits; interleaved layouts and arrays of pointers.
RandomCase precision_case(std::uint64_t seed, std::uint64_t index);
RandomCase complex_case(std::uint64_t seed, std::uint64_t index);
RandomCase sparse_case(std::uint64_t seed, std::uint64_t index);
// A structured operand or result.
RandomCase blas_case(std::uint64_t seed, std::uint64_t index);

}  // namespace stiletto
