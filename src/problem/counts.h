// The work that a problem stands for, from which speeds are derived. The formulas are cutlass_profiler's, so that the
// two programs' figures can be compared. Both throw for an invalid problem, and if the count does not fit 64 bits.
#pragma once

#include <cstdint>

#include "stiletto/problem.h"

namespace stiletto {

// 2 (mnk + mn) for each entry of the batch, whatever the epilogue; 0 without a product. Groups share M or K, or under
// row_counts have their expected rows. A sparse operand counts as dense, and a triangle as half. Each complex operand
// doubles it, but two triple it under Math::three_products.
std::int64_t flop_count(const GemmProblem& problem);

// Each of A, B, their scales, the outputs and the epilogue's inputs once, and C if there is one and beta is not 0.
// Unlike in cutlass_profiler, D is charged at its own size, with or without a C, and the scales of partial blocks
// count. A structured matrix is charged for its triangle.
std::int64_t byte_count(const GemmProblem& problem, double beta);

}  // namespace stiletto
