#pragma once

#include <string_view>

namespace stiletto {

// The order of a packed tensor's elements in memory. A layout never changes the order of the axes in a shape.
// docs/tensors.md gives each one's offsets.
// clang-format off
enum class Layout {
  // Of the last two axes. Axes before them are batches, and lie outermost.
  row_major, column_major,
  // The same, but a group of 2 to 64 rows, or of columns, is stored element by element.
  row_interleaved_2, row_interleaved_4, row_interleaved_16, row_interleaved_32, row_interleaved_64,
  column_interleaved_2, column_interleaved_4, column_interleaved_16, column_interleaved_32, column_interleaved_64,
  // For the shapes [N, C, H, W] and [N, C, D, H, W].
  nchw, nhwc, nc32hw32, nc64hw64, ncdhw, ndhwc,
  // For filters of shape [K, C, R, S].
  c32rsk32, c64rsk64,
};
// clang-format on

// The name that the command line prints, such as "row", "nk32" or "nhwc".
std::string_view name_of(Layout layout);

// Also reads "t" for "row", and "col" or "n" for "column". Throws for an unknown name.
Layout parse_layout(std::string_view name);

}  // namespace stiletto
