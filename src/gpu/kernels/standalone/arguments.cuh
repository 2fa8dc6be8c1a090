// What a standalone kernel is compiled for and launched with. Shared by host and device.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/group_arguments.cuh"
#include "gpu/kernels/tile_order.cuh"

namespace stiletto::gpu::standalone {

inline constexpr int warp_lanes = 32, max_threads = 512;

// A thread works on this many neighbouring columns at a time: 16 bytes of a 16-bit type.
inline constexpr int packet_columns = 8;

// How a packet moves between memory and registers.
struct Access {
  int count;    // Of its codes. Its first column is a multiple of this.
  int unit;     // The bytes of one instruction; 0 if each code goes by itself, wherever the strides put it.
  bool ragged;  // The end of a row may fall inside the packet.
};

union Argument {
  Strided tensor;
  float value;
  double value_in_f64;
  i64 integer;
};

// A kernel's arguments may not exceed 4 KiB.
inline constexpr int max_arguments = 120;

struct Tiling {
  i64 rows, columns;
  i64 strip_rows;
  u64 tiles, strips, segments;
  Divisor by_strips, by_segments;  // If there are fewer than 2^31 tiles.
  u32 sweep_threads;               // Those that share the `columns` of a row.
  u32 early_blocks;                // Those that may start while the previous kernel is running.
  GroupArguments groups;
  Divisor by_step_rows;  // Under groups, the rows that a block takes at a time.
};

// The host fills one with room for the most, and the driver copies as much of it as the kernel declares.
template <int Count>
struct Arguments : Tiling {
  Argument at[Count];
};

static_assert(sizeof(Arguments<max_arguments>) <= 4096);

}  // namespace stiletto::gpu::standalone
