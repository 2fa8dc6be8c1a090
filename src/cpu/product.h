#pragma once

#include "cpu/bound_pass.h"
#include "stiletto/planning.h"

namespace stiletto::cpu {

// The largest tile, and the part of it that a micro-kernel holds.
KernelDescription describe_product(const Kernels& kernels, const Contraction& contraction);

// Sums the contraction's operands, and ends each tile with `epilogue`, which works element by element at their shape.
void multiply(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
              const BoundPass& epilogue, int threads);

// The same with the epilogue that depthwise_epilogue gives.
void multiply_depthwise(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
                        const BoundPass& epilogue, int threads);

}  // namespace stiletto::cpu
