#pragma once

#include "cpu/kernels.h"
#include "problem/contraction.h"

namespace stiletto::cpu {

// The most sums that a thread holds. Larger tiles pack each operand less often; these keep B's block in an L2 cache of
// 512 KiB, and a thread's memory near 1 MiB.
inline constexpr int max_tile_rows = 384, max_tile_columns = 256;

// Computes the outputs on up to `threads` threads, whose number changes no bit of them.
void contract(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings, int threads);

}  // namespace stiletto::cpu
