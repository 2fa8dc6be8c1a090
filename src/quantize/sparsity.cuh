// Version 1 of the sparse format, for host and device code alike. A row is cut into chunks, of which half the values
// are kept. A nibble says which: `first | second << 2`, counting halves of a value for TF32.
#pragma once

#include "numeric/formats.cuh"

namespace stiletto::quantization {

struct Sparsity {
  static constexpr int chunks_per_word = 8;

  int chunk = 4;  // Its columns.

  static constexpr Sparsity of(Format format) { return {format == formats::tf32 ? 2 : 4}; }

  constexpr int kept() const { return chunk / 2; }
  constexpr int word_columns() const { return chunks_per_word * chunk; }
  constexpr i64 kept_columns(i64 columns) const { return divide_up(columns, chunk) * kept(); }
  constexpr i64 words(i64 columns) const { return divide_up(columns, word_columns()); }

  constexpr i64 chunk_of_column(i64 column) const { return column >> (chunk == 4 ? 2 : 1); }
  constexpr i64 word_of_column(i64 column) const { return chunk_of_column(column) >> 3; }

  // For the places within a chunk of its kept values, in rising order. A chunk of two has only the first.
  constexpr u32 nibble(int first, int second) const {
    return chunk == 4 ? first | second << 2 : first == 0 ? 0x4 : 0xe;
  }

  // Where the value of a column is among the kept ones, or -1. `word` is the one that covers the column.
  constexpr i64 kept_column(u32 word, i64 column) const {
    const i64 number = chunk_of_column(column), first = number * kept();
    const u32 places = word >> 4 * (number & (chunks_per_word - 1)), place = column & (chunk - 1);
    if (chunk == 2) return (places >> 1 & 1) == place ? first : -1;
    return (places & 3) == place ? first : (places >> 2 & 3) == place ? first + 1 : -1;
  }
};

}  // namespace stiletto::quantization
