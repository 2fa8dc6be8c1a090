// The unit that an epilogue works on: 16 x 16 elements of the result, spread over a warp as the tensor cores leave
// them.
//
// Lane l holds rows l / 4 and 8 + l / 4. In each it has two pairs of neighbours, from columns 2 (l % 4) and 8 further.
#pragma once

#include "gpu/kernels/arguments.cuh"

namespace stiletto::gpu {

// Along which axes of the result an input varies.
struct Spread {
  bool rows, columns;
  bool contiguous;  // Its column stride is 1.
  // Every pair of neighbours lies in one aligned word, and wholly inside the matrix or wholly outside.
  bool paired;
};

class Fragment {
 public:
  static constexpr int side = 16, size = 8;

  struct Values {
    float at[size];
  };

  // Where a lane's value i lies, from its first.
  static constexpr int row_of(int i) { return i / 2 % 2 * 8; }
  static constexpr int column_of(int i) { return i / 4 * 8 + i % 2; }

  // Where a lane's first value lies, from the corner.
  static u32 lane_row() { return threadIdx.x % 32 / 4; }
  static u32 lane_column() { return threadIdx.x % 4 * 2; }

  // The fragment with its corner at (row, column) of an m x n result, which it may overhang or miss altogether.
  template <class Index>
  Fragment(Index batch, Index row, Index column, Index m, Index n)
      : batch_(batch),
        row_(row + static_cast<Index>(lane_row())),
        column_(column + static_cast<Index>(lane_column())),
        rows_left_(left_of(m - static_cast<Index>(row_))),
        columns_left_(left_of(n - static_cast<Index>(column_))) {}

  // Its neighbour, `columns` to the right. With a constant, the two share all of their address arithmetic.
  Fragment shifted(int columns) const {
    Fragment neighbour = *this;
    neighbour.shift_ += columns;
    return neighbour;
  }

  // Values outside the result are 0.
  template <class Element, Spread Shape>
  Values load(const Strided& input) const {
    using Code = typename Element::Code;
    struct alignas(2 * sizeof(Code)) Pair {
      Code first, second;
    };
    const i64 column_stride = Shape.contiguous || !Shape.columns ? 1 : unhoisted(input.column_stride);
    Values values;
#pragma unroll
    for (int i = 0; i < size; i += 2) {
      const int row = Shape.rows ? row_of(i) : 0, column = Shape.columns ? column_of(i) : 0;
      if (const int same = row / 4 + column / 2; same < i) {
        values.at[i] = values.at[same], values.at[i + 1] = values.at[same + 1];
        continue;
      }
      const Code* from = input.at<Code>(batch_, Shape.rows ? row_ + row : 0, 0);
      if constexpr (Shape.columns) from = settled(from + column_ * column_stride) + (shift_ + column) * column_stride;
      const bool row_inside = !Shape.rows || row < rows_left_;
      Pair pair{};
      if constexpr (!Shape.columns) {
        if (row_inside) pair = {*from, *from};
      } else if constexpr (Shape.paired) {
        if (row_inside && shift_ + column < columns_left_) pair = *reinterpret_cast<const Pair*>(from);
      } else {
        if (row_inside && shift_ + column < columns_left_) pair.first = *from;
        if (row_inside && shift_ + column + 1 < columns_left_) pair.second = from[column_stride];
      }
      values.at[i] = Element::decode(pair.first);
      values.at[i + 1] = Element::decode(pair.second);
    }
    return values;
  }

  // The plain way to write results: one element at a time.
  template <class Element>
  void store(const Values& values, const Strided& output) const {
#pragma unroll
    for (int i = 0; i < size; ++i)
      if (row_of(i) < rows_left_ && shift_ + column_of(i) < columns_left_)
        *output.at<typename Element::Code>(batch_, row_ + row_of(i), column_ + shift_ + column_of(i)) =
            Element::encode(values.at[i]);
  }

 private:
  // Left alone, the compiler works out every multiple of a stride before the first tile, and spills them.
  static i64 unhoisted(i64 stride) {
    asm volatile("" : "+l"(stride));
    return stride;
  }

  // Hides how an address came about, so that the loads near it differ only in their instructions' constant offsets.
  template <class Code>
  static const Code* settled(const Code* pointer) {
    asm("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
    return pointer;
  }

  static int left_of(int count) { return count; }
  static int left_of(i64 count) { return count < (1 << 30) ? static_cast<int>(count) : 1 << 30; }

  i64 batch_, row_, column_;
  int rows_left_, columns_left_;
  int shift_ = 0;
};

}  // namespace stiletto::gpu
