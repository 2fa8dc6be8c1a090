// A visit to every element of one shape under two sets of strides, for host and device code alike.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto {

struct Offsets {
  i64 from = 0, to = 0;
};

struct Walk {
  static constexpr int max_rank = 6;

  i64 count = 0;
  int rank = 0;  // At least 1. The last axis varies fastest.
  i64 extents[max_rank] = {};
  Offsets strides[max_rank] = {};

  constexpr Offsets offsets_at(i64 position) const {
    Offsets offsets;
    // A fixed trip count unrolls, which keeps a kernel's argument out of local memory.
    for (int axis = max_rank - 1; axis >= 0; --axis) {
      if (axis >= rank) continue;
      const i64 coordinate = axis == 0 ? position : position % extents[axis];
      if (axis > 0) position /= extents[axis];
      offsets.from += coordinate * strides[axis].from;
      offsets.to += coordinate * strides[axis].to;
    }
    return offsets;
  }
};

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
