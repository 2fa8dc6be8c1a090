// The arguments that the kernels of every engine have. Shared by host and device.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto::gpu {

// A batch of matrices in global memory. Strides count elements.
struct Strided {
  void* data;
  i64 batch_stride, row_stride, column_stride;

  template <class Code>
  constexpr Code* at(i64 batch, i64 row, i64 column) const {
    return static_cast<Code*>(data) + batch * batch_stride + row * row_stride + column * column_stride;
  }
};

union InputArgument {
  Strided tensor;
  float value;
  i64 whole;
};

// A kernel's arguments are copied at each launch, so they stay at about 4 KiB.
inline constexpr int max_epilogue_arguments = 72, max_epilogue_maps = 6;

// This ends each kernel's arguments. The host fills one with room for the most inputs, and the driver copies as much
// of it as the kernel declares.
template <int Inputs>
struct EpilogueArguments {
  i64 m, n;
  InputArgument inputs[Inputs];
};

}  // namespace stiletto::gpu
