// A visit to every element of two views at once, for host and device code alike. Copies, conversions, fills and
// comparisons all reach memory this way, so none of them knows of layouts.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto {

// Where an element lies in each view, and its index when the last axis of their shape varies fastest.
struct Offsets {
  i64 from = 0, to = 0, index = 0;

  constexpr Offsets operator+(Offsets other) const { return {from + other.from, to + other.to, index + other.index}; }
  constexpr Offsets operator*(i64 factor) const { return {from * factor, to * factor, index * factor}; }
  bool operator==(const Offsets&) const = default;
};

// A box of elements with plain strides.
struct Walk {
  // Six of a tensor, one more for each view's groups, and one for the parts of a complex number.
  static constexpr int max_rank = 9;

  i64 count = 0;
  int rank = 0;  // At least 1. The axes are in the order of `to` in memory, and its strides are not negative.
  i64 extents[max_rank] = {};
  Offsets strides[max_rank] = {};
  Offsets first = {};

  constexpr Offsets offsets_at(i64 position) const {
    Offsets offsets = first;
    for (int axis = rank - 1; axis > 0; --axis) {
      offsets = offsets + strides[axis] * (position % extents[axis]);
      position /= extents[axis];
    }
    return offsets + strides[0] * position;
  }
};

// A walk cut into tiles whose sides are powers of two, and long along the innermost axes of both views.
struct TiledWalk {
  Walk walk;
  i64 tile_count = 0;
  i64 tiles_along[Walk::max_rank] = {};
  int side_bits[Walk::max_rank] = {};  // A whole tile has 2^side_bits elements along each axis.

  // The offsets of a tile's first element. Calls note_extent(axis, extent) for each of its axes, innermost first.
  // The type of `tile` must hold tile_count; a GPU divides 32 bits much faster than 64.
  template <class Index, class NoteExtent>
  constexpr Offsets locate(Index tile, NoteExtent note_extent) const {
    Offsets offsets = walk.first;
    for (int axis = walk.rank - 1; axis >= 0; --axis) {
      const Index outer = axis == 0 ? 0 : tile / static_cast<Index>(tiles_along[axis]);
      const i64 start = static_cast<i64>(tile - outer * static_cast<Index>(tiles_along[axis])) << side_bits[axis];
      const i64 side = i64{1} << side_bits[axis], left = walk.extents[axis] - start;
      offsets = offsets + walk.strides[axis] * start;
      note_extent(axis, left < side ? left : side);
      tile = outer;
    }
    return offsets;
  }
};

inline constexpr int walk_block_threads = 256;

#ifdef __CUDA_ARCH__
// Shares the walk among the threads of a one-dimensional grid.
template <class Visit>
void walk_in_grid(const Walk& walk, Visit visit) {
  const i64 threads = i64{gridDim.x} * blockDim.x;
  for (i64 position = i64{blockIdx.x} * blockDim.x + threadIdx.x; position < walk.count; position += threads)
    visit(walk.offsets_at(position));
}
#endif

}  // namespace stiletto
