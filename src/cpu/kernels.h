// The loops that are compiled once for each kind of vector unit. All else in the engine is plain C++ around them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>

#include "epilogue/reductions.h"

namespace stiletto::cpu {

// No target's vectors hold more floats. Buffers are padded to a multiple, so that loops need no tail.
inline constexpr int max_lanes = 16;

// The part of K that is packed at once, in words. Sums run through it in order and are then added to those of the parts
// before, so this constant alone fixes the order of summation.
inline constexpr int block_depth = 256;

// Between the packed rows of A. The extra cache line keeps rows from meeting in one set of the cache.
inline constexpr int packed_row_pitch = block_depth + 16;

// Multiples of every micro-kernel's rows and columns.
inline constexpr int row_unit = 12, column_unit = 2 * max_lanes;

// Values in memory that belongs to someone else, row after row.
template <class Value>
struct Rows {
  Value* data = nullptr;
  std::int64_t pitch = 0;

  Value* operator[](std::int64_t row) const { return data + row * pitch; }
  Rows from(std::int64_t row, std::int64_t column) const { return {(*this)[row] + column, pitch}; }
};

// An operand of a primitive. One that is the same along a row has max_lanes copies there, which a mask of 0 reads again
// and again; one that is the same in all rows has a pitch of 0.
template <class Real>
struct Lanes {
  const Real* data = nullptr;
  std::int64_t pitch = 0, column_mask = -1;

  const Real* at(std::int64_t row, std::int64_t column) const { return data + row * pitch + (column & column_mask); }
};

// What an epilogue does with F32 or F64. Each may round a number of columns up to a multiple of max_lanes.
template <class Real>
struct RealLoops {
  void (*apply)(epilogue::Primitive primitive, const std::array<Lanes<Real>, 3>& operands, std::int64_t rows,
                std::int64_t columns, Rows<Real> to);

  // The random numbers of epilogue/draws.cuh, for the row with this key.
  void (*draw)(std::uint64_t key, std::int64_t first_column, std::int64_t columns, Real* to);

  // One value for each column; or for each run of a row, of which the last may be shorter. Both combine their values
  // in a shallow tree that depends only on how many there are.
  void (*reduce_down)(epilogue::Reduction reduction, Rows<Real> from, std::int64_t rows, std::int64_t columns,
                      Real* to);
  void (*reduce_along)(epilogue::Reduction reduction, const Real* from, std::int64_t columns, std::int64_t run,
                       Real* to);
};

// scale * x * gate(x * linear), or with a cubic term scale * x * gate(x * fma(x * x, cubic, linear)).
struct Activation {
  epilogue::Primitive gate;  // sigmoid; or erfc, without a cubic term.
  float scale, linear;
  std::optional<float> cubic;
};

// Neither reads or writes anything but the words that it moves.
template <class Word>
struct Moves {
  // to[column][row] = from[row][column]
  void (*transpose)(Rows<Word> from, std::int64_t rows, std::int64_t columns, Rows<Word> to);
  // Cuts each row into pieces of `to.pitch` words, a whole number of vectors, which go to panels `panel_size` apart.
  void (*deal)(Rows<Word> from, std::int64_t rows, std::int64_t columns, Rows<Word> to, std::int64_t panel_size);
};

// Memory that will be needed soon: a few bytes in each of several rows. It need not exist.
struct Ahead {
  std::uintptr_t first = 0;
  std::int64_t pitch = 0;
};

// A row of a block of B's panels has this many bytes, so that the block takes half of the smaller L2 caches.
inline constexpr int block_row_bytes = 1024;

// A word is what one lane multiplies: a float, two integers of 16 bits, or 32 bits. Sums have the same type.
template <class Word>
struct Microkernel {
  int rows, columns;  // The sums that fit in registers.
  int values_per_word;

  // Multiplies up to that many packed rows of A by one panel of B, which is `depth` rows of `columns` words. The
  // products replace `sums`, or are added to them. Meanwhile it prefetches, for each row, the panel's share of
  // a block of A and of the output: spread over the loop, that costs nothing, while in a burst it gains nothing.
  void (*multiply)(int rows, int depth, const Word* a, const Word* b, Rows<Word> sums, bool add, Ahead operand,
                   Ahead output);
};

// Adds to each row of `sums` the `depth` rows of `b`, each times its value in that packed row of A. It rounds like a
// micro-kernel. The columns are a multiple of column_unit.
template <class Real>
using AddRows = void (*)(int rows, int depth, std::int64_t columns, const Real* a, Rows<Real> b, Rows<Real> sums);

// sums[row][column] is the sum of taps[tap][row * pitch + column] * filter[tap][column], rounded like a micro-kernel's.
// It may round the rows up to a multiple of weighed_together, and the columns to one of column_unit.
template <class Real>
using WeighTaps = void (*)(std::span<const Real* const> taps, std::int64_t pitch, Rows<Real> filter, std::int64_t rows,
                           std::int64_t columns, Rows<Real> sums);
inline constexpr int weighed_together = 4;

struct Microkernels {
  Microkernel<float> f32;
  Microkernel<double> f64;
  Microkernel<std::int32_t> integers, and_bits, xor_bits;
  std::tuple<Moves<float>, Moves<double>, Moves<std::int32_t>> moves;
  std::tuple<AddRows<float>, AddRows<double>> add_rows;
  std::tuple<WeighTaps<float>, WeighTaps<double>> weigh_taps;
};

struct DotKernels;

struct Kernels {
  std::string_view target;
  std::tuple<RealLoops<float>, RealLoops<double>> real_loops;
  // Like `apply`, of x + y, or of x if y has no data. Neither is broadcast along a row.
  void (*activate)(const Activation& activation, Lanes<float> x, Lanes<float> y, std::int64_t rows,
                   std::int64_t columns, Rows<float> to);
  // To nearest even, saturating, for a multiple of max_lanes.
  void (*store_s32)(const double* from, std::int64_t count, void* to);
  Microkernels micro;
  const DotKernels* dots;  // Null where vectors are only emulated.

  template <class Real>
  const RealLoops<Real>& loops() const {
    return std::get<RealLoops<Real>>(real_loops);
  }
  template <class Word>
  const Moves<Word>& moves() const {
    return std::get<Moves<Word>>(micro.moves);
  }
};

// Those for the widest vectors that this CPU has.
const Kernels& best_kernels();

}  // namespace stiletto::cpu
