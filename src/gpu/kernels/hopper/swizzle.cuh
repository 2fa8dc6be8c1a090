// A matrix in shared memory as TMA reads and writes it: a row of boxes, each made of lines that run along the
// contiguous axis, under the swizzle that is as wide as a line.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto::gpu {

template <u32 ElementBytes, bool RowMajor, u32 Rows, u32 BoxColumns>
struct SwizzledBoxes {
  static constexpr u32 box_bytes = Rows * BoxColumns * ElementBytes;
  static constexpr u32 line_bytes = (RowMajor ? BoxColumns : Rows) * ElementBytes;

  // Within one box, the offset of a sum of coordinates with no bits in common is the XOR of their offsets.
  static constexpr u32 offset_of(u32 row, u32 column) {
    const u32 in_box = column % BoxColumns;
    const u32 plain = RowMajor ? row * line_bytes + in_box * ElementBytes : in_box * line_bytes + row * ElementBytes;
    return column / BoxColumns * box_bytes + (plain ^ (plain >> 3 & (line_bytes - 16)));
  }

  // Of the element so many rows and columns from a lane's own. Only the bits within a line take part in the XOR, which
  // leaves the rest to the instructions' constant offsets.
  static u32 address(u32 start, u32 of_lane, u32 rows, u32 columns) {
    const u32 constant = offset_of(rows, columns);
    return start + (of_lane ^ constant % line_bytes) + constant / line_bytes * line_bytes;
  }
};

}  // namespace stiletto::gpu
