// What the portable kernel is launched with. Shared by host and device.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/group_arguments.cuh"
#include "gpu/kernels/portable/windows.cuh"

namespace stiletto::gpu::portable {

// Element (i, j) counts as (i >> row_shift, j >> column_shift), and lies inside on the diagonal and to one side of it.
struct Half {
  int side;  // 1 for the lower triangle, -1 for the upper, and 0 for the whole matrix.
  int row_shift, column_shift;
};

struct OperandArguments {
  Strided elements, scales, zero_points, positions;
  Half nonzero;
  bool is_aligned;  // Its lines are contiguous, and start on a multiple of the bytes that one cp.async copies.
  ElementMap map;   // In a convolution.
};

// To split K, the kernel is launched twice.
enum class Phase { whole, store_slices, add_slices };

// A thread of the depthwise kernel takes an item, which is so many rows of the windows.
inline constexpr int depthwise_rows = 4;

struct DepthwiseOrder {
  PixelCounter
      digits;  // The group, the other operand's row, and the run of the windows' rows, which comes first or last.
  Divisor items;
  u32 slice_depth;
  bool rows_are_inner;
};

struct ProductArguments {
  OperandArguments a, b;
  i64 batch_count, k;
  GroupArguments groups;
  IndexArgument gather;
  Half written;
  SpreadArguments spread;
  DepthwiseOrder depthwise;
  Phase phase;
  u32 slices;
  void* slots;  // A tile of sums for each slice of each tile.
};

template <int Inputs>
struct Arguments {
  ProductArguments product;
  EpilogueArguments<Inputs> epilogue;
};

// A block of Phase::add_slices finishes so many of a tile's rows.
inline constexpr int strip_rows = 16;

// Shared memory starts with so many bytes that describe the tile at hand.
inline constexpr int work_bytes = 128;

// Added to each row of a tile's sums in shared memory, so that the rows of a chunk lie in different banks.
inline constexpr int sum_padding = 8;

}  // namespace stiletto::gpu::portable
