// The work of a case, by cutlass_profiler's formulas, and the least time in which a card could do it.
#pragma once

#include <cstdint>
#include <optional>

#include "profiler/case.h"
#include "runtime/device.h"

namespace stiletto::profiler {

std::int64_t flops_of(const Case& work);
// As cutlass_profiler counts: a data gradient has the products of its implicit GEMM, over the product of the strides.
std::int64_t reported_flops(const Case& work);

// Each tensor once, but none of an empty group.
std::int64_t bytes_of_tensors(const Case& work);

// Where cutlass_profiler counts otherwise: scales in tiles of 128 x 4, no scales, both operands twice, and each pixel
// once for each window that it is in.
std::int64_t bytes_with_padded_scales(const Case& work);
std::int64_t bytes_without_scales(const Case& work);
std::int64_t bytes_of_rank_2k(const Case& work);
std::int64_t bytes_of_implicit_gemm(const Case& work);

// Measured on an H100 SXM, with a kernel that only reads.
inline constexpr double read_bytes_per_second = 3.15e12;

// Of that card, for the wider operand.
double peak_flops_per_second(const GemmProblem& problem);

// The longer of reading the inputs once and of multiplying at the peak for their types. Nothing for a card whose limits
// were not measured, or for single bits.
std::optional<double> limit_seconds(const Case& work, const GpuProperties& card);

}  // namespace stiletto::profiler
