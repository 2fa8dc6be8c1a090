// What a chunk writes straight from its registers: results that are few, or that no staging buffer suits.
#pragma once

#include "gpu/kernels/chunk_moves.cuh"

namespace stiletto::gpu {

template <Format format, class Chunk, int Count>
void store_elements(const Chunk& chunk, const float (&values)[Count], const Strided& output) {
  using Code = Word<format.bits>;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    auto row = chunk.row + lane_row() + row_of_value(i), column = chunk.column + lane_column() + column_of_value(i);
    if (chunk.admits(row, column))
      *output.at<Code>(chunk.batch, row, column) = static_cast<Code>(encode<format>(values[i]));
  }
}

// The chunk counts its columns in blocks.
template <Format format, class Chunk, int Count>
void store_blocks(const Chunk& chunk, const float (&values)[Count], const Strided& output) {
  using Code = Word<format.bits>;
  const bool is_lower = threadIdx.x % 2 == 1;
#pragma unroll
  for (int block = 0; block < Count / 4; ++block) {
    const auto code = static_cast<Code>(encode<format>(is_lower ? values[4 * block + 2] : values[4 * block]));
    auto row = chunk.row + lane_row() + (is_lower ? 8 : 0), column = chunk.column + block;
    if (threadIdx.x % 4 < 2 && chunk.admits(row, column)) *output.at<Code>(chunk.batch, row, column) = code;
  }
}

// Codes of 4 bits or of 1, in rows that are whole bytes.
template <Format format, class Chunk, int Count>
void store_bits(const Chunk& chunk, const float (&values)[Count], const Strided& output) {
  const auto store = [&](int row, int column, u32 byte) {
    auto to_row = chunk.row + row, to_column = chunk.column + column;
    if (!chunk.admits(to_row, to_column)) return;
    const i64 index = chunk.batch * output.batch_stride + to_row * output.row_stride + to_column;
    static_cast<u8*>(output.data)[index * format.bits >> 3] = static_cast<u8>(byte);
  };
#pragma unroll
  for (int first = 0; first < Count; first += 8) {
    u32 bytes = 0;  // One for each of a lane's four pairs.
#pragma unroll
    for (int i = first; i < first + 8; i += 2) {
      const u32 pair = encode_two<format>(values[i], values[i + 1]);
      if constexpr (format.bits == 4) store(lane_row() + row_of_value(i), lane_column() + column_of_value(i), pair);
      bytes |= pair << (i - first) * 4;
    }
    if constexpr (format.bits == 1) {
      bytes <<= lane_column();
      bytes |= __shfl_xor_sync(~0U, bytes, 1);
      bytes |= __shfl_xor_sync(~0U, bytes, 2);
      store(lane_row() + row_of_value(lane_column()), 2 * first + lane_column() / 4 * 8, bytes >> lane_column() * 4);
    }
  }
}

// Combines `values` of each column over the lanes that are `Distance` and less apart, and stores them. While their
// number is even, two lanes swap halves, so that each is left with half the work. `first` says which the lane has.
template <class Reduction, int Distance, int Count, class Store>
void reduce_down(const float (&values)[Count], int first, Store store) {
  if constexpr (Distance < 4) {
#pragma unroll
    for (int j = 0; j < Count; ++j) store(first + j, values[j]);
  } else {
    constexpr int kept = Count % 2 == 0 ? Count / 2 : Count;
    const bool is_upper = (threadIdx.x & Distance) != 0;
    float results[kept];
#pragma unroll
    for (int j = 0; j < kept; ++j) {
      const float low = values[j], high = values[Count - kept + j];
      results[j] = Reduction::combine(is_upper ? high : low, __shfl_xor_sync(~0U, is_upper ? low : high, Distance));
    }
    reduce_down<Reduction, Distance / 2>(results, first + (is_upper ? Count - kept : 0), store);
  }
}

// A reduction's results for this chunk. Along an axis that it reduces, `parts` has one place for each chunk.
template <class Reduction, bool OverRows, bool OverColumns, class Chunk, int Count>
void store_partials(const Chunk& chunk, const float (&values)[Count], const Strided& parts) {
  const auto unless_outside = [&](int r, float value) {
    return 8 * r < chunk.rows_left() ? value : Reduction::identity();
  };
  const auto store = [&](int row, int column, float result) {
    if (chunk.row + row < chunk.rows && chunk.column + column < chunk.columns)
      *parts.at<float>(chunk.batch, OverRows ? chunk.row / chunk_rows : chunk.row + row,
                       OverColumns ? chunk.column / (2 * Count) : chunk.column + column) = result;
  };
  if constexpr (OverColumns) {
    const float upper = reduce_row<Reduction, Count>(chunk, values, 0, 0);
    const float lower = reduce_row<Reduction, Count>(chunk, values, 0, 1);
    if constexpr (OverRows) {
      const float both[1] = {Reduction::combine(unless_outside(0, upper), unless_outside(1, lower))};
      reduce_down<Reduction, 16>(both, 0, [&](int, float result) {
        if (threadIdx.x % 32 == 0) store(0, 0, result);
      });
    } else if (threadIdx.x % 4 < 2) {
      store(lane_row() + lane_column() * 4, 0, lane_column() == 0 ? upper : lower);
    }
  } else {
    float columns[Count / 2];
#pragma unroll
    for (int j = 0; j < Count / 2; ++j)
      columns[j] = Reduction::combine(unless_outside(0, Reduction::term(values[j / 2 * 4 + j % 2])),
                                      unless_outside(1, Reduction::term(values[j / 2 * 4 + 2 + j % 2])));
    reduce_down<Reduction, 16>(columns, 0,
                               [&](int j, float result) { store(0, j / 2 * 8 + j % 2 + lane_column(), result); });
  }
}

}  // namespace stiletto::gpu
