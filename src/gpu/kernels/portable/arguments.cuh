// What the portable kernel is launched with. Shared by host and device.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/group_arguments.cuh"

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
};

// To split K, the kernel is launched twice.
enum class Phase { whole, store_slices, add_slices };

struct ProductArguments {
  OperandArguments a, b;
  i64 batch_count, k;
  GroupArguments groups;
  IndexArgument gather;
  Half written;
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
