#pragma once

#include <cstddef>
#include <vector>

#include "problem/validation.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

// The memory of a matrix without an array of pointers: itself, or its real and its imaginary parts.
std::vector<TensorView> planes_of(const TensorView& view, const Pieces& pieces);

// Fills all that one product of a case reads. A, B and C get the same values whatever the epilogue.
void fill_sources(const Case& work, std::size_t product, const ValidProblem& valid, const GemmArguments& arguments,
                  const WorkloadOptions& options);

}  // namespace stiletto::profiler
