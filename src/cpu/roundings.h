// The nodes that go through a number format.
#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "epilogue/graph.h"

namespace stiletto::cpu {

// Only stochastic rounding reads the draws, and only there may either operand be the same for the whole row.
void round_values(const epilogue::Cast& cast, Lanes values, Lanes draws, std::int64_t rows, std::int64_t columns,
                  FloatRows to);

void choose_scales(const epilogue::Scale& scale, Lanes magnitudes, std::int64_t rows, std::int64_t columns,
                   FloatRows to);

}  // namespace stiletto::cpu
