// What the commands say about a tensor that they made.
#pragma once

#include <string>

#include "stiletto/tensor.h"

namespace stiletto::cli {

std::string describe(const TensorView& view);  // "bf16[2, 3]"

// "largest error 0.25, relative RMS error 0.013", and a count of the values that stopped being finite, or began to be.
// The tensors have one shape.
std::string describe_error(const TensorView& original, const TensorView& rounded);

}  // namespace stiletto::cli
