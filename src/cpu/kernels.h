// The loops that are compiled once for each kind of vector unit. All else in the engine is plain C++ around them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "epilogue/reductions.h"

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

// An operand of a primitive. One that is the same along a row has a single vector there, which a mask of 0 reads again
// and again; one that is the same in all rows has a pitch of 0.
struct Lanes {
  const float* data = nullptr;
  std::int64_t pitch = 0, column_mask = -1;

  const float* at(std::int64_t row, std::int64_t column) const { return data + row * pitch + (column & column_mask); }
};

struct Kernels {
  std::string_view target;
  int panel_rows, panel_columns;  // The sums that fit in registers.

  // Multiplies up to panel_rows packed rows of A by one panel of B, which is `depth` rows of panel_columns floats.
  // The products replace `sums`, or are added to them.
  void (*multiply)(int rows, int depth, const float* a, const float* b, FloatRows sums, bool add);

  // to[column][row] = from[row][column], and nothing else is touched.
  void (*transpose)(FloatRows from, std::int64_t rows, std::int64_t columns, FloatRows to);

  // The rest round a number of columns up to whole vectors.
  void (*apply)(epilogue::Primitive primitive, const std::array<Lanes, 3>& operands, std::int64_t rows,
                std::int64_t columns, FloatRows to);

  // The random numbers of epilogue/draws.cuh, for the row with this key.
  void (*draw)(std::uint64_t key, std::int64_t first_column, std::int64_t columns, float* to);

  // One value for each column; or for each run of a row, of which the last may be shorter. Both combine their values
  // in a shallow tree that depends only on how many there are.
  void (*reduce_down)(epilogue::Reduction reduction, FloatRows from, std::int64_t rows, std::int64_t columns,
                      float* to);
  void (*reduce_along)(epilogue::Reduction reduction, const float* from, std::int64_t columns, std::int64_t run,
                       float* to);
};

// Those for the widest vectors that this CPU has.
const Kernels& best_kernels();

}  // namespace stiletto::cpu
