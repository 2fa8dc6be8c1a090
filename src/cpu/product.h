#pragma once

#include "cpu/bound_pass.h"

namespace stiletto::cpu {

// The most sums that a thread holds. Larger tiles pack each operand less often; these keep B's block in an L2 cache of
// 512 KiB, and a thread's memory near 1 MiB.
inline constexpr int max_tile_rows = 384, max_tile_columns = 256;

// Sums the contraction's operands, and ends each tile with `epilogue`, which works element by element at their shape.
void multiply(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
              const BoundPass& epilogue, int threads);

}  // namespace stiletto::cpu
