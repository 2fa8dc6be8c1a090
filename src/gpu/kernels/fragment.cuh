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
    const i64 column_stride = Shape.paired ? 1 : input.column_stride;
    const Code* first =
        input.at<Code>(batch_, Shape.rows ? row_ : 0, 0) + (Shape.columns ? column_ * column_stride : 0);
    Values values;
#pragma unroll
    for (int i = 0; i < size; i += 2) {
      const int row = Shape.rows ? row_of(i) : 0, column = Shape.columns ? shift_ + column_of(i) : 0;
      const Code* from = first + row * input.row_stride + column * column_stride;
      const bool inside = (!Shape.rows || row < rows_left_) && (!Shape.columns || column < columns_left_);
      Pair pair{};
      if constexpr (Shape.paired) {
        if (inside) pair = *reinterpret_cast<const Pair*>(from);
      } else {
        if (inside) pair.first = *from;
        if (!Shape.columns) pair.second = pair.first;
        if (Shape.columns && inside && column + 1 < columns_left_) pair.second = from[column_stride];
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
  static int left_of(int count) { return count; }
  static int left_of(i64 count) { return count < (1 << 30) ? static_cast<int>(count) : 1 << 30; }

  i64 batch_, row_, column_;
  int rows_left_, columns_left_;
  int shift_ = 0;
};

}  // namespace stiletto::gpu
