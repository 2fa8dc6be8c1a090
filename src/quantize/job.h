// A checked pair of values and their quantized form, and the engines that fill one from the other:
//
//   any job             --> passes over blocks and elements, on the host or a GPU
//   small, aligned ones --> the GPU's tile kernel, which reads the values once, for up to two jobs
#pragma once

#include <optional>
#include <span>
#include <string>

#include "quantize/matrices.cuh"
#include "runtime/compiler.h"
#include "stiletto/arguments.h"

namespace stiletto::quantization {

class Job {
 public:
  // Transposes both if that makes the rows of the values run along memory.
  Job(const TensorView& plain, const OperandView& operand, bool rounds_up = false);

  Recipe recipe() const;
  std::string recipe_source() const;  // A constant expression of the recipe.
  PassArguments arguments(Pass pass, Range* ranges = nullptr) const;

  TensorView values;
  OperandView quantized;
  bool power_of_two;
};

Place place_of(const Extents& shape);
QuantizedMatrices matrices_of(const OperandView& operand);
Matrices matrices_of(const TensorView& view);

// An order of a single row or column changes nothing.
bool is_reordered(const OperandView& operand);

// The shape of the scales of a matrix or a batch.
Extents shape_of_scales(const Extents& shape, Block block);

void run_on_host(const Job& job, const PassArguments& arguments);
void run_on_gpu(const Job& job, const PassArguments& arguments, Stream stream);

// The kernel that run_on_gpu would run. Only the alignment of the pointers matters.
KernelSource pass_kernel_source(const Job& job, Pass pass, int compute_capability);

// For one or two jobs with the same values. Nothing if the tile kernel cannot serve them together.
std::optional<KernelSource> tile_kernel_source(std::span<const Job> jobs, int compute_capability);

// The one kernel behind sparse.h.
KernelSource sparse_kernel_source(int compute_capability);

// Stores scales, zero points and codes. Returns false, having done nothing, if there is no such kernel.
bool try_tiles_on_gpu(std::span<const Job> jobs, Stream stream);

}  // namespace stiletto::quantization
