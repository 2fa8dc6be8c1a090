// How a chunk reads an epilogue's inputs.
#pragma once

#include "epilogue/draws.cuh"
#include "gpu/kernels/chunk.cuh"
#include "gpu/kernels/ptx.cuh"

namespace stiletto::gpu {

struct Access {
  bool rows, columns;  // Along which axes the input varies.
  bool contiguous;     // Its column stride is 1.
  bool paired;         // Every pair of neighbours lies in one aligned word, and wholly inside the matrix or outside.
};

// A View of gpu/fusion.h, for a value of so many columns in each chunk.
struct Window {
  int columns;
  i64 first, period, phase;
};

// The problem's row for value i. Beyond the edge it is the last, so that what follows from it needs no test.
template <class Chunk>
i64 logical_row(const Chunk& chunk, int i) {
  return Chunk::swapped ? min(chunk.column + lane_column() + column_of_value(i), chunk.columns - 1)
                        : min(chunk.row + lane_row() + row_of_value(i), chunk.rows - 1);
}

// Likewise the node's column, which stays `margin` short of the edge.
template <Window window, class Chunk>
i64 logical_column(const Chunk& chunk, int i, int margin = 1) {
  using Index = decltype(chunk.column);
  constexpr auto period = static_cast<Index>(window.period), phase = static_cast<Index>(window.phase);
  const Index column =
      Chunk::swapped ? chunk.row + lane_row() + row_of_value(i) : chunk.column + lane_column() + column_of_value(i);
  if constexpr (period == 0) {
    return window.first + min(column, (Chunk::swapped ? chunk.rows : chunk.columns) - margin);
  } else if constexpr (!Chunk::swapped && period % 8 == 0 && phase % 8 == 0) {
    const Index corner = window.columns % period == 0 ? 0 : chunk.column % period;
    return window.first + (corner + phase + i / 4 * 8) % period + lane_column() + i % 2;
  } else {
    return window.first + (column % period + phase) % period;
  }
}

// The row of a table for value i, or -1 if it has no such. The arguments are the table, the index, and how many rows
// the table has.
template <Format index_format, class Chunk>
i64 table_row(const Chunk& chunk, int i, const InputArgument* arguments) {
  const Strided& index = arguments[1].tensor;
  const i64 row = load_integer<index_format>(
      index.data, chunk.batch * index.batch_stride + logical_row(chunk, i) * index.row_stride);
  return static_cast<u64>(row) < static_cast<u64>(arguments[2].whole) ? row : -1;
}

// An input's codes for a chunk, in registers. They may be fetched long before they are used. Beyond an edge they are 0.
template <Format format, Access access, int Columns>
class Loaded {
 public:
  template <class Chunk>
  void fetch(const Chunk& chunk, const Strided& input) {
    const i64 stride = access.contiguous || !access.columns ? 1 : unhoisted(input.column_stride);
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      const Code* from = input.at<Code>(chunk.batch, access.rows ? chunk.row + lane_row() + 8 * r : 0, 0);
      if constexpr (access.columns) from = settled(from + (chunk.column + lane_column()) * stride);
      const bool row_inside = !access.rows || 8 * r < chunk.rows_left();
#pragma unroll
      for (int j = 0; j < per_row; ++j) {
        const int column = access.paired ? 8 * j : j / 2 * 8 + j % 2;
        items_[r][j] = 0;
        load_if(row_inside & (!access.columns || column < chunk.columns_left()), from + column * stride, items_[r][j]);
      }
    }
  }

  // From a table whose format has a NaN, with the operands not swapped.
  template <Format index_format, Window window, class Chunk>
  void fetch_rows(const Chunk& chunk, const InputArgument* arguments) {
    const Strided& table = arguments[0].tensor;
    constexpr u64 nan = format.nan_code(), nans = access.paired ? nan << format.bits | nan : nan;
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      const i64 row = table_row<index_format>(chunk, 2 * r, arguments);
      const Code* from = table.at<Code>(chunk.batch, row, 0);
#pragma unroll
      for (int j = 0; j < per_row; ++j) {
        const int i = access.paired ? 4 * j : j / 2 * 4 + j % 2;
        const i64 column = access.columns ? logical_column<window>(chunk, i, access.paired ? 2 : 1) : 0;
        items_[r][j] = static_cast<Item>(nans);
        load_if(row >= 0, from + column * (access.contiguous ? 1 : table.column_stride), items_[r][j]);
      }
    }
  }

  // From the 16 rows of some SwizzledBoxes that begin with `row`.
  template <class Boxes>
  void fetch_shared(u32 start, u32 row) {
    const u32 lane = lane_index();
#pragma unroll
    for (int j = 0; j < per_row; j += 2) {
      if constexpr (format.bits == 16) {
        load_matrices(Boxes::address(start, Boxes::offset_of(row + lane % 16, lane / 16 * 8), 0, 8 * j), items_[0][j],
                      items_[1][j], items_[0][j + 1], items_[1][j + 1]);
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i)
          items_[i % 2][j + i / 2] = shared_at<Item>(
              Boxes::address(start, Boxes::offset_of(row + lane_row(), lane_column()), i % 2 * 8, 8 * (j + i / 2)));
      }
    }
  }

  // Brings a full input's part into L2.
  template <class Chunk>
  static void prefetch(const Chunk& chunk, const Strided& input) {
    constexpr int apart = access.contiguous ? 64 / sizeof(Code) : 1, along = divide_up(Columns, apart);
    constexpr int count = (access.contiguous ? chunk_rows : 1) * along;
#pragma unroll
    for (int turn = 0; turn < divide_up(count, 32); ++turn) {
      const int i = turn * 32 + lane_index();
      const auto row = chunk.row + i / along, column = chunk.column + i % along * apart;
      if (i < count && row < chunk.rows && column < chunk.columns)
        prefetch_into_l2(input.at<Code>(chunk.batch, row, column));
    }
  }

  float operator[](int i) const {
    const Item item = items_[access.rows ? i / 2 % 2 : 0][!access.columns ? 0
                                                          : access.paired ? i / 4
                                                                          : i / 4 * 2 + i % 2];
    return decode<format>(static_cast<Code>(access.paired ? u64{item} >> i % 2 * format.bits : item));
  }

 private:
  using Code = Word<format.bits>;
  using Item = Word<(access.paired ? 2 : 1) * format.bits>;
  static constexpr int rows = access.rows ? 2 : 1, per_row = !access.columns ? 1 : Columns / (access.paired ? 8 : 4);

  // Left alone, the compiler works out every multiple of a stride before the first tile, and spills them.
  static i64 unhoisted(i64 stride) {
    asm volatile("" : "+l"(stride));
    return stride;
  }

  // Hides how an address came about, so that the loads near it differ only in their instructions' constant offsets.
  static const Code* settled(const Code* pointer) {
    asm("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
    return pointer;
  }

  Item items_[rows][per_row];
};

// Value i, from this row of an input of any type. Values that share a load leave it to the compiler to see that.
template <Format format, Access access, Window window, class Chunk>
float pick(const Chunk& chunk, int i, i64 row, const Strided& input) {
  const i64 start = chunk.batch * input.batch_stride + (access.rows ? row * input.row_stride : 0);
  if constexpr (access.paired) {
    const auto* pair =
        static_cast<const Word<format.bits>*>(input.data) + start + logical_column<window>(chunk, i - i % 2, 2);
    const u64 both = *reinterpret_cast<const Word<2 * format.bits>*>(pair);
    return decode<format>(both >> i % 2 * format.bits & low_bits(format.bits));
  } else {
    const i64 column = access.columns ? logical_column<window>(chunk, i) : 0;
    return load_element<format>(input.data, start + column * (access.contiguous ? 1 : input.column_stride));
  }
}

template <Format format, Format index_format, Access access, Window window, class Chunk>
float look_up(const Chunk& chunk, int i, const InputArgument* arguments) {
  const i64 row = table_row<index_format>(chunk, i, arguments);
  const float value = pick<format, access, window>(chunk, i, max(row, i64{0}), arguments[0].tensor);
  return row >= 0 ? value : __uint_as_float(0x7fffffff);
}

}  // namespace stiletto::gpu
