// The loops that are compiled once for each kind of vector unit. All else in the engine is plain C++ around them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "epilogue/primitives.h"

namespace stiletto::cpu {

// No target's vectors hold more floats. Buffers are padded to a multiple, so that loops need no tail.
inline constexpr int max_lanes = 16;

// The part of K that is packed at once. Sums run through it in order and are then added to those of the parts before,
// so this constant alone fixes the order of summation.
inline constexpr int block_depth = 256;

// Between the packed rows of A. The extra cache line keeps rows from meeting in one set of the cache.
inline constexpr int packed_row_pitch = block_depth + 16;

// Floats in memory that belongs to someone else, row after row.
struct FloatRows {
  float* data = nullptr;
  std::int64_t pitch = 0;

  float* operator[](std::int64_t row) const { return data + row * pitch; }
  FloatRows from(std::int64_t row, std::int64_t column) const { return {(*this)[row] + column, pitch}; }
};

// An operand of a primitive. One that is the same everywhere is a single vector, which a mask of 0 reads again and
// again.
struct Lanes {
  const float* data = nullptr;
  std::int64_t index_mask = -1;
};

struct Kernels {
  std::string_view target;
  int panel_rows, panel_columns;  // The sums that fit in registers.

  // Multiplies up to panel_rows packed rows of A by one panel of B, which is `depth` rows of panel_columns floats.
  // The products replace `sums`, or are added to them.
  void (*multiply)(int rows, int depth, const float* a, const float* b, FloatRows sums, bool add);

  // to[column][row] = from[row][column], and nothing else is touched.
  void (*transpose)(FloatRows from, std::int64_t rows, std::int64_t columns, FloatRows to);

  // Works on `count` values, rounded up to whole vectors. `to` may be an operand.
  void (*apply)(epilogue::Primitive primitive, const std::array<Lanes, 3>& operands, std::int64_t count, float* to);
};

// Those for the widest vectors that this CPU has.
const Kernels& best_kernels();

}  // namespace stiletto::cpu
