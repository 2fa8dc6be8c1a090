// The one pipeline behind copy, convert and split_tf32:
//
//   two views --plan_walks--> boxes with plain strides --> host: runs through the bulk converters
//                                                          GPU:  the packet kernel if contiguous, else the tile kernel
#pragma once

#include <vector>

#include "numeric/conversion.h"
#include "runtime/compiler.h"
#include "stiletto/tensor.h"
#include "tensor/transform.cuh"
#include "tensor/walk.cuh"

namespace stiletto {

struct Transfer {
  ConversionPlan plan;  // Between the types of the parts, which are real.
  Transform transform;

  static Transfer converting(DataType from, DataType to, const ConversionOptions& options = {});
  static Transfer copying(DataType type) { return converting(type, type); }

  std::vector<Walk> walks(const TensorView& from, const TensorView& to) const;
};

// These take memory that does not overlap.
void transfer_on_host(const Transfer& transfer, const void* from, void* to, const Walk& walk);
void transfer_on_gpu(const Transfer& transfer, const void* from, void* to, const Walk& walk, int gpu, Stream stream);

// The kernel that transfer_on_gpu would run. Only the alignment of the pointers matters.
KernelSource transfer_kernel_source(const Transfer& transfer, const void* from, const void* to, const Walk& walk,
                                    int compute_capability);

}  // namespace stiletto
