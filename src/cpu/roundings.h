// The nodes that go through a number format.
#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "epilogue/graph.h"

namespace stiletto::cpu {

// Only stochastic rounding reads the draws, and only there may either operand be the same for the whole row.
template <class Real>
void round_values(const epilogue::Cast& cast, Lanes<Real> values, Lanes<Real> draws, std::int64_t rows,
                  std::int64_t columns, Rows<Real> to);

template <class Real>
void choose_scales(const epilogue::Scale& scale, Lanes<Real> magnitudes, std::int64_t rows, std::int64_t columns,
                   Rows<Real> to);

}  // namespace stiletto::cpu
