// What each kernel is launched with. Shared by host and device.
#pragma once

#include "gpu/kernels/tile_order.cuh"
#include "runtime/integers.cuh"
#include "runtime/tensor_map.cuh"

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
};

// A kernel's arguments may not exceed 4 KiB.
inline constexpr int max_epilogue_inputs = 96;

// This ends each kernel's arguments. The host fills one with room for the most inputs, and the driver copies as much
// of it as the kernel declares.
template <int Inputs>
struct EpilogueArguments {
  i64 m, n;
  Strided output;
  InputArgument inputs[Inputs];
};

struct HopperOperand {
  Strided scales;
  u32 rows;
  u32 batch_mask;  // 0 if one matrix serves the whole batch, or else all ones.
};

template <int Inputs>
struct HopperArguments {
  TensorMap a_map, b_map, output_map;
  HopperOperand a, b;
  TileOrder order;   // Of the patches of tiles that one cluster computes.
  u32 k_steps;       // At least as many as the main loop needs.
  u32 filled_steps;  // Those that hold any of K. The others are zeros.
  EpilogueArguments<Inputs> epilogue;
};

struct PortableOperand {
  Strided elements, scales;
};

template <int Inputs>
struct PortableArguments {
  PortableOperand a, b;
  i64 batch_count, k;
  EpilogueArguments<Inputs> epilogue;
};

struct RepackArguments {
  Strided from, to;  // The rows of `to` are contiguous, start on 16 bytes, and are padded to a multiple of that.
  i64 batch_count, rows, columns;
};

}  // namespace stiletto::gpu
