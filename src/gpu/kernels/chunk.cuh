// The unit that an epilogue works on: 16 rows of the accumulator, spread over a warp as the tensor cores leave them.
//
// Lane l holds rows l / 4 and 8 + l / 4. In each group of eight columns it has the two from 2 (l % 4) on. So a value
// of C columns is an array of C / 2 floats. One that stands for blocks has a group for each block, filled with copies.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/codes.cuh"
#include "gpu/kernels/group_scan.cuh"
#include "gpu/kernels/pixels.cuh"

namespace stiletto::gpu {

inline constexpr int chunk_rows = 16;

// Where a lane's value i lies, from its first.
constexpr int row_of_value(int i) { return i / 2 % 2 * 8; }
constexpr int column_of_value(int i) { return i / 4 * 8 + i % 2; }

// Where a lane's first value lies, from the corner.
inline int lane_row() { return threadIdx.x % 32 / 4; }
inline int lane_column() { return threadIdx.x % 4 * 2; }

// Which of the problem's elements are stored, and where.
struct Mask {
  bool scatters = false;
  int triangle = 0;      // 1 for the lower one, -1 for the upper, and 0 for both.
  int column_shift = 0;  // The diagonal has 2^column_shift columns in each row.
  bool spreads = false;

  constexpr bool moves_rows() const { return scatters || spreads; }
};

enum class Overlap { none, part, all };

// A chunk in a section of rows x columns, which it may overhang or miss altogether. If the operands are `Swapped`, its
// rows are the problem's columns. Under groups of rows, the section ends where the group does.
template <class Index, bool Swapped, Mask Stored = Mask{}>
struct Chunk {
  static constexpr bool swapped = Swapped;
  static constexpr Mask mask = Stored;

  Index batch, row, column, rows, columns;
  const IndexArgument* scatter = nullptr;
  const SpreadArguments* spread = nullptr;

  // Whether an element of the section is stored. If so, its coordinates become those in the output.
  bool admits(Index& at_row, Index& at_column) const {
    if (at_row >= rows || at_column >= columns) return false;
    Index &i = Swapped ? at_column : at_row, &j = Swapped ? at_row : at_column;
    if constexpr (Stored.scatters) i = row_at(*scatter, i);
    if constexpr (Stored.spreads) i = spread->row_of(i);
    return (!Stored.scatters || i >= 0) && Stored.triangle * (i - (j >> Stored.column_shift)) >= 0;
  }

  // How much of a rectangle lies in the triangle.
  static Overlap overlap(Index top, Index left, Index height, Index width) {
    const Index i = Swapped ? left : top, last_i = i + (Swapped ? width : height) - 1;
    const Index j = Swapped ? top : left, last_j = j + (Swapped ? height : width) - 1;
    const bool one = Stored.triangle * (i - (last_j >> Stored.column_shift)) >= 0;
    const bool other = Stored.triangle * (last_i - (j >> Stored.column_shift)) >= 0;
    return one && other ? Overlap::all : one || other ? Overlap::part : Overlap::none;
  }

  // From the lane's first value on.
  int rows_left() const { return left_of(rows - row) - lane_row(); }
  int columns_left() const { return left_of(columns - column) - lane_column(); }

  // The same place in a value with 2^Shift times as many columns.
  template <int Shift>
  Chunk scaled() const {
    if constexpr (Shift >= 0)
      return {batch, row, column << Shift, rows, columns << Shift, scatter, spread};
    else
      return {batch, row, column >> -Shift, rows, ((columns - 1) >> -Shift) + 1, scatter, spread};
  }

  // Whether it belongs to the section of the problem's columns from `first` to `end`, and its place in that.
  bool lies_in(i64 first, i64 end) const { return (Swapped ? row : column) >= first && (Swapped ? row : column) < end; }
  Chunk in_section(Index first, Index end) const {
    return Swapped ? Chunk{batch, row - first, column, end - first, columns, scatter, spread}
                   : Chunk{batch, row, column - first, rows, end - first, scatter, spread};
  }

 private:
  static int left_of(int count) { return count; }
  static int left_of(i64 count) { return count < (1 << 30) ? static_cast<int>(count) : 1 << 30; }
};

// A list of types, for the sections of an epilogue and their staged stores.
template <class... Types>
struct List {
  static constexpr int size = sizeof...(Types);

  template <class Visit>
  static __forceinline__ void for_each(Visit visit) {
    (visit(Types{}), ...);
  }
};

// Calls `visit(section, chunk)` for the section that has the chunk, if any. One with an end of 0 has all columns.
template <class Sections, class Chunk, class Visit>
__forceinline__ void in_section(const Chunk& chunk, Visit visit) {
  Sections::for_each([&]<class Section>(Section section) {
    if constexpr (Section::end == 0)
      visit(section, chunk);
    else if (chunk.lies_in(Section::first, Section::end))
      visit(section, chunk.in_section(Section::first, Section::end));
  });
}

}  // namespace stiletto::gpu
