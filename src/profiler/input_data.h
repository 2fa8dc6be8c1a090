#pragma once

#include <cstddef>
#include <vector>

#include "problem/slots.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

// The memory of a matrix without an array of pointers: itself, or its real and its imaginary parts.
std::vector<TensorView> planes_of(const TensorView& view, const Pieces& pieces);

// As cutlass_profiler names A and B: a triangular or symmetric operand is A, on whichever side it stands.
Slot::Role role_as_named(const Slot& slot, const GemmProblem& problem);

// Fills all that one product of a case reads. A, B and C get the same values whatever the epilogue.
void fill_sources(const Case& work, std::size_t product, const GemmArguments& arguments,
                  const WorkloadOptions& options);

}  // namespace stiletto::profiler
