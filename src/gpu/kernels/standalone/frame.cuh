// The frame of a kernel that evaluates a graph without a product.
//
// A block takes a tile: a strip of rows by a segment of columns. Its threads form teams, each of which works on one row
// at a time. A team is some lanes of a warp, or else the whole block. What happens to a row is generated for the graph,
// as `Config::evaluate`, which also waits for the previous kernel once it has its addresses.
//
// Every thread runs all of that, so that shuffles and barriers are safe anywhere in it. A team that has no row left
// repeats the last one, and stores nothing.
#pragma once

#include "epilogue/draws.cuh"
#include "gpu/kernels/primitives.cuh"
#include "gpu/kernels/standalone/access.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu::standalone {

// `Lanes` is 0 if the team is the whole block.
template <class Column, int Lanes>
struct Team {
  i64 batch, strip;
  Column segment;
  i64 first_row, end_row;

  static Column lane() { return Lanes == 0 ? threadIdx.x : threadIdx.x % max(Lanes, 1); }
  static int rank() { return Lanes == 0 ? 0 : threadIdx.x / max(Lanes, 1); }

  // When the block's teams take the rows from `first` on.
  bool has_row(i64 first) const { return first + rank() < end_row; }
  i64 row(i64 first) const { return has_row(first) ? first + rank() : end_row - 1; }
};

// Combines the lanes whose numbers differ only in the bits from `nearest` to below `end`. Near lanes come first, so
// more lanes that hold the identity change no bit of the result.
template <class Reduction, int end, int nearest = 1>
auto reduce_lanes(typename Reduction::Real value) {
#pragma unroll
  for (int distance = nearest; distance < end; distance *= 2)
    value = Reduction::combine(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

// A reduction over the block. One barrier, between `deposit` and `collect`, serves any number of them.
template <class Reduction>
struct BlockTotal {
  using Real = typename Reduction::Real;
  static constexpr int warps = max_threads / warp_lanes;

  Real parts[warps];

  void deposit(Real value) {
    value = reduce_lanes<Reduction, warp_lanes>(value);
    if (threadIdx.x % warp_lanes == 0) parts[threadIdx.x / warp_lanes] = value;
  }

  Real collect() const {
    const u32 warp = threadIdx.x % warps;
    return reduce_lanes<Reduction, warps>(warp < blockDim.x / warp_lanes ? parts[warp] : Reduction::identity());
  }
};

template <class Real, int size>
auto& team_parts() {
  __shared__ Real parts[packet_columns][size];
  return parts;
}

// Combines what like lanes of all teams hold, into those of the first team.
template <class Reduction, int lanes, int threads, class Real, int count>
__forceinline__ void reduce_teams(Real (&values)[count]) {
  constexpr int size = threads / warp_lanes * lanes;
  auto& parts = team_parts<Real, size>();
  __syncthreads();  // The previous call may still be reading.
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const Real part = reduce_lanes<Reduction, warp_lanes, lanes>(values[i]);
    if (threadIdx.x % warp_lanes < lanes) parts[i][threadIdx.x / warp_lanes * lanes + threadIdx.x % lanes] = part;
  }
  __syncthreads();
  if (threadIdx.x >= warp_lanes) return;
#pragma unroll
  for (int i = 0; i < count; ++i) {
    Real total = Reduction::identity();
#pragma unroll
    for (int first = 0; first < size; first += warp_lanes)
      if (first + threadIdx.x < size) total = Reduction::combine(total, parts[i][first + threadIdx.x]);
    values[i] = reduce_lanes<Reduction, warp_lanes, lanes>(total);
  }
}

template <class Config>
__forceinline__ void evaluate_tiles(const typename Config::Arguments& arguments) {
  const auto team_of = [&](i64 batch, i64 strip, u64 segment) {
    const i64 first_row = strip * arguments.strip_rows;
    return Team<typename Config::Column, Config::lanes>{batch, strip, static_cast<typename Config::Column>(segment),
                                                        first_row,
                                                        min(first_row + arguments.strip_rows, arguments.rows)};
  };
  let_next_kernel_start();
  if constexpr (Config::loops_over_tiles) {
    for (u64 tile = blockIdx.x; tile < arguments.tiles; tile += gridDim.x) {
      const u64 line = tile / arguments.segments, batch = line / arguments.strips;
      Config::evaluate(arguments, team_of(batch, line - batch * arguments.strips, tile - line * arguments.segments));
    }
  } else {
    const u32 line = arguments.by_segments.quotient(blockIdx.x), batch = arguments.by_strips.quotient(line);
    Config::evaluate(arguments, team_of(batch, line - batch * arguments.by_strips.value,
                                        blockIdx.x - line * arguments.by_segments.value));
  }
}

}  // namespace stiletto::gpu::standalone
