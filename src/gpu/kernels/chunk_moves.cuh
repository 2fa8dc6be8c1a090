// What an epilogue does across the columns of a chunk: the nodes Take, Join, Reduce and Spread of epilogue/graph.h.
#pragma once

#include "gpu/kernels/chunk.cuh"

namespace stiletto::gpu {

// From lane `source` of the four that share a row.
inline float from_quad(float value, int source) { return __shfl_sync(~0U, value, source, 4); }

// One side of each two runs of `Run` columns.
template <int Run, int Side, int Count>
void take(const float (&from)[2 * Count], float (&to)[Count]) {
  const int lane = lane_column() / 2;
#pragma unroll
  for (int i = 0; i < Count; i += 2) {
    if constexpr (Run > 1) {
      const int source = (i / (Run / 2) * 2 + Side) * (Run / 2) + i % (Run / 2);
      to[i] = from[source], to[i + 1] = from[source + 1];
    } else {
      // Of eight results, lane q has numbers q and 4 + q, and wants 2 q and 2 q + 1. In each round all lanes send one.
      const float low = from[i / 4 * 8 + i % 4 + Side], high = from[i / 4 * 8 + 4 + i % 4 + Side];
      const float first = from_quad(lane % 2 == 0 ? low : high, lane % 2 * 2 + lane / 2);
      const float second = from_quad(lane % 2 == 0 ? high : low, lane % 2 * 2 + 1 - lane / 2);
      to[i] = lane < 2 ? first : second, to[i + 1] = lane < 2 ? second : first;
    }
  }
}

// The inverse: `from` becomes one side of `to`.
template <int Run, int Side, int Count>
void give(const float (&from)[Count], float (&to)[2 * Count]) {
  const int lane = lane_column() / 2;
#pragma unroll
  for (int i = 0; i < Count; i += 2) {
    if constexpr (Run > 1) {
      const int target = (i / (Run / 2) * 2 + Side) * (Run / 2) + i % (Run / 2);
      to[target] = from[i], to[target + 1] = from[i + 1];
    } else {
      const float first = from_quad(lane < 2 ? from[i] : from[i + 1], lane % 2 * 2 + lane / 2);
      const float second = from_quad(lane < 2 ? from[i + 1] : from[i], 2 - lane % 2 * 2 + lane / 2);
      to[i / 4 * 8 + i % 4 + Side] = lane % 2 == 0 ? first : second;
      to[i / 4 * 8 + 4 + i % 4 + Side] = lane % 2 == 0 ? second : first;
    }
  }
}

// Of `Count` values from `first` on, those in row r of the lane's two, together with the other three lanes'.
template <class Reduction, int Count, class Chunk>
float reduce_row(const Chunk& chunk, const float* values, int first, int r) {
  const int left = chunk.columns_left();
  float results[2] = {Reduction::identity(), Reduction::identity()};
#pragma unroll
  for (int j = 0; j < Count / 2; ++j) {
    const int i = first + j / 2 * 4 + j % 2;
    const float more = Reduction::combine(results[i % 2], Reduction::term(values[i + 2 * r]));
    results[i % 2] = column_of_value(i) < left ? more : results[i % 2];
  }
  float result = Reduction::combine(results[0], results[1]);
  result = Reduction::combine(result, __shfl_xor_sync(~0U, result, 1));
  return Reduction::combine(result, __shfl_xor_sync(~0U, result, 2));
}

template <class Reduction, class Chunk, int Count, int BlockCount>
void reduce_blocks(const Chunk& chunk, const float (&from)[Count], float (&to)[BlockCount]) {
  constexpr int per_block = Count / (BlockCount / 4);
#pragma unroll
  for (int i = 0; i < BlockCount; i += 2)
    to[i] = to[i + 1] = reduce_row<Reduction, per_block>(chunk, from, i / 4 * per_block, i / 2 % 2);
}

}  // namespace stiletto::gpu
