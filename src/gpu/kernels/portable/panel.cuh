// Where things lie in shared memory. It is a ring of stages while a tile is multiplied, and then holds the tile's sums.
#pragma once

#include "gpu/kernels/portable/arguments.cuh"
#include "gpu/kernels/portable/ptx.cuh"

namespace stiletto::gpu::portable {

extern __shared__ __align__(128) u8 shared_memory[];

// Of the ring and of the sums.
inline u32 shared_start() { return shared_address(shared_memory) + work_bytes; }

// Neighbouring values that one instruction moves.
template <class Value, int Count>
struct alignas(Count * sizeof(Value)) Run {
  Value values[Count];
};

// For an operand that has no scales, zero points or positions.
struct Absent {
  static constexpr Format format = {};
  static constexpr int first_byte = 0;
};

template <class Part>
inline constexpr bool is_present = Part::format.bits > 0;

template <class Operand>
inline constexpr bool is_sparse = is_present<typename Operand::Positions>;

// An operand's part of a stage: its rows of the tile, for one step along K, in lines that run along either. Units of
// `swizzle` bytes change places within each 128, so that the lines that a warp reads at once lie in different banks.
template <class Operand>
struct Panel {
  static constexpr bool along_k = Operand::k_major && !Operand::transposes;

  static u32 offset_of(u32 row, u32 k) {
    constexpr u32 width = Operand::pitch < 128 ? Operand::pitch : 128;
    const u32 line = along_k ? row : k;
    u32 byte = (along_k ? k : row) * Operand::format.bits / 8;
    if constexpr (Operand::swizzle > 0) byte ^= line * width / 128 % (width / Operand::swizzle) * Operand::swizzle;
    return Operand::first_byte + line * Operand::pitch + byte;
  }

  // The offset of the element so many rows and values of K further on. The move spans whole repeats of the swizzle's
  // pattern of lines, and carries no bit along a line; so it is a constant, apart from a few that the compiler keeps.
  static u32 moved(u32 offset, int rows, int k) {
    const u32 lines = along_k ? rows : k, bytes = (along_k ? k : rows) * Operand::format.bits / 8;
    const u32 swizzled = Operand::swizzle > 0 ? bytes % 128 : 0;
    return (offset ^ swizzled) + lines * Operand::pitch + (bytes - swizzled);
  }
};

template <class Config>
struct SumTile {
  using Sum = typename Config::Sum;
  static constexpr int rows = Config::A::rows, columns = Config::B::rows;

  template <int Count>
  static Run<Sum, Count>& at(u32 row, u32 column) {
    return shared_at<Run<Sum, Count>>(shared_start() + (row * (columns + sum_padding) + column) * sizeof(Sum));
  }
};

// The part of the tile that this warp multiplies.
template <class Config>
struct WarpTile {
  static constexpr int rows = Config::A::rows / Config::warps_down, columns = Config::B::rows / Config::warps_across;

  static u32 row() { return threadIdx.x / 32 % Config::warps_down * rows; }
  static u32 column() { return threadIdx.x / 32 / Config::warps_down * columns; }
};

}  // namespace stiletto::gpu::portable
