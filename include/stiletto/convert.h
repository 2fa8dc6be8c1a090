#pragma once

#include "stiletto/rounding.h"
#include "stiletto/tensor.h"

namespace stiletto {

// Rounds each element of `from` once into `to`. The views have one shape, and any types, layouts and devices; they may
// overlap. A real value may become complex, but not the reverse. Stochastic rounding numbers the elements with the last
// axis varying fastest, so the bits depend on neither layouts nor devices.
//
// If both are on one GPU, the work is queued on `stream`. Otherwise it follows the work on `stream`, which then belongs
// to the GPU of `from` if it has one, and is done on return.
void convert(const TensorView& from, const TensorView& to, const ConversionOptions& options = {},
             Stream stream = nullptr);

// Splits f32 or cf32 values into two TF32 parts: `large` is the nearest, and `small` the nearest to what is left.
// Three tensor-core products of such parts come close to one in F32.
void split_tf32(const TensorView& from, const TensorView& large, const TensorView& small, Stream stream = nullptr);

}  // namespace stiletto
