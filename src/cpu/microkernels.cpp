// The inner loops of a packed product, and the moves that packing needs.
#include <algorithm>
#include <span>
#include <utility>

#include "cpu/kernels.h"
#include "cpu/prefetch.h"
#include "runtime/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stiletto::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Word>
using Tag = hn::CappedTag<Word, max_lanes * sizeof(float) / sizeof(Word)>;
using Words = hn::Vec<Tag<std::int32_t>>;

// A row has two vectors of sums, and the operands need room too, in 32 registers or in 16.
constexpr int most_rows = HWY_ARCH_ARM_A64 || hn::MaxLanes(Tag<float>()) == 16 ? 12 : 6;

// Each of these is a way to add products to a vector of sums, perhaps with the help of a spare one that starts as 0.
struct NoSpare {
  template <class Vector>
  static HWY_INLINE Vector total(Vector sums, Vector /*spare*/) {
    return sums;
  }
};

template <class Real>
struct RealSums : NoSpare {
  using Word = Real;
  using Vector = hn::Vec<Tag<Real>>;
  static constexpr int rows = most_rows, values_per_word = 1;

  static HWY_INLINE void add(Vector a, Vector b, Vector& sums, Vector& /*spare*/) { sums = hn::MulAdd(a, b, sums); }
};

struct IntegerSums : NoSpare {
  using Word = std::int32_t;
  static constexpr int rows = HWY_ARCH_X86 ? most_rows : 6, values_per_word = 2;  // x86 leaves the spare alone.

#if HWY_TARGET == HWY_SCALAR
  static HWY_INLINE Words low(Words pair) { return high(hn::ShiftLeft<16>(pair)); }
  static HWY_INLINE Words high(Words pair) { return hn::ShiftRight<16>(pair); }
  static HWY_INLINE void add(Words a, Words b, Words& sums, Words& /*spare*/) {
    sums = hn::Add(sums, hn::Add(hn::Mul(low(a), low(b)), hn::Mul(high(a), high(b))));
  }
#else
  static HWY_INLINE void add(Words a, Words b, Words& sums, Words& spare) {
    const hn::Repartition<std::int16_t, Tag<Word>> halves;
    sums = hn::ReorderWidenMulAccumulate(Tag<Word>(), hn::BitCast(halves, a), hn::BitCast(halves, b), sums, spare);
  }
  static HWY_INLINE Words total(Words sums, Words spare) { return hn::RearrangeToOddPlusEven(sums, spare); }
#endif
};

template <bool counts_differences>
struct BitSums : NoSpare {
  using Word = std::int32_t;
  static constexpr int rows = 2, values_per_word = 32;

  static HWY_INLINE void add(Words a, Words b, Words& sums, Words& /*spare*/) {
    const auto bits = hn::BitCast(Tag<std::uint32_t>(), counts_differences ? hn::Xor(a, b) : hn::And(a, b));
    sums = hn::Add(sums, hn::BitCast(Tag<Word>(), hn::PopulationCount(bits)));
  }
};

template <class Sums, int height, class Word = typename Sums::Word>
void multiply(int rows, int depth, const Word* a, const Word* b, Rows<Word> sums, bool add, Ahead operand,
              Ahead output) {
  // An edge takes a few rows at a time, which saves compiling a loop for every height.
  if constexpr (height > 1) {
    if (rows < height) {
      constexpr int lower = height % 3 == 0 ? height / 3 * 2 : height / 2;
      for (int row = 0; row < rows; row += lower)
        multiply<Sums, lower>(std::min(lower, rows - row), depth, a + std::int64_t{row} * packed_row_pitch, b,
                              sums.from(row, 0), add, operand, output);
      return;
    }
  }
  constexpr Tag<Word> tag;
  constexpr std::int64_t lanes = hn::MaxLanes(tag);
  // The arrays stay in registers only if every loop over them is unrolled.
  hn::Vec<Tag<Word>> left[height], right[height], left_spare[height], right_spare[height];
#pragma GCC unroll 16
  for (int row = 0; row < height; ++row) {
    left[row] = right[row] = left_spare[row] = right_spare[row] = hn::Zero(tag);
    __builtin_prefetch(sums[row]);
    __builtin_prefetch(sums[row] + 2 * lanes - 1);
  }
  constexpr int panel_bytes = 2 * lanes * sizeof(Word), steps_per_row = (block_depth / height + 3) / 4 * 4;
  for (int left_over = depth; left_over > 0; left_over -= steps_per_row) {
    prefetch(std::exchange(operand.first, operand.first + operand.pitch),
             panel_bytes * sizeof(Word) * block_depth / block_row_bytes);
    prefetch(std::exchange(output.first, output.first + output.pitch), panel_bytes);
#pragma GCC unroll 4
    for (const Word* end = a + std::min(left_over, steps_per_row); a != end; ++a, b += 2 * lanes) {
      const auto b_left = hn::Load(tag, b), b_right = hn::Load(tag, b + lanes);
#pragma GCC unroll 16
      for (std::int64_t row = 0; row < height; ++row) {
        const auto a_word = hn::Set(tag, a[row * packed_row_pitch]);
        Sums::add(a_word, b_left, left[row], left_spare[row]);
        Sums::add(a_word, b_right, right[row], right_spare[row]);
      }
    }
  }
#pragma GCC unroll 16
  for (int row = 0; row < height; ++row) {
    Word* to = sums[row];
    const auto first = Sums::total(left[row], left_spare[row]), second = Sums::total(right[row], right_spare[row]);
    hn::Store(add ? hn::Add(hn::Load(tag, to), first) : first, tag, to);
    hn::Store(add ? hn::Add(hn::Load(tag, to + lanes), second) : second, tag, to + lanes);
  }
}

template <class Sums, class Word = typename Sums::Word>
constexpr Microkernel<Word> microkernel_of() {
  return {Sums::rows, 2 * hn::MaxLanes(Tag<Word>()), Sums::values_per_word, multiply<Sums, Sums::rows>};
}

template <class Real>
void add_rows(int rows, int depth, std::int64_t columns, const Real* a, Rows<Real> b, Rows<Real> sums) {
  constexpr Tag<Real> tag;
  constexpr std::int64_t lanes = hn::MaxLanes(tag), together = std::min<std::int64_t>(4, column_unit / lanes);
  for (std::int64_t column = 0; column < columns; column += together * lanes)
    for (std::int64_t row = 0; row < rows; ++row) {
      hn::Vec<Tag<Real>> parts[together];
#pragma GCC unroll 4
      for (int part = 0; part < together; ++part) parts[part] = hn::Load(tag, sums[row] + column + part * lanes);
      for (int step = 0; step < depth; ++step) {
        const auto a_value = hn::Set(tag, a[row * packed_row_pitch + step]);
#pragma GCC unroll 4
        for (int part = 0; part < together; ++part)
          parts[part] = hn::MulAdd(a_value, hn::LoadU(tag, b[step] + column + part * lanes), parts[part]);
      }
#pragma GCC unroll 4
      for (int part = 0; part < together; ++part) hn::Store(parts[part], tag, sums[row] + column + part * lanes);
    }
}

template <class Real>
void weigh_taps(std::span<const Real* const> taps, std::int64_t pitch, Rows<Real> filter, std::int64_t rows,
                std::int64_t columns, Rows<Real> sums) {
  constexpr Tag<Real> tag;
  constexpr std::int64_t lanes = hn::MaxLanes(tag);
  for (std::int64_t first = 0; first < rows; first += weighed_together)
    for (std::int64_t column = 0; column < columns; column += 2 * lanes) {
      hn::Vec<Tag<Real>> left[weighed_together], right[weighed_together];
#pragma GCC unroll 4
      for (int row = 0; row < weighed_together; ++row) left[row] = right[row] = hn::Zero(tag);
      const Real* weights = filter.data + column;
      for (const Real* tap : taps) {
        const auto left_weights = hn::Load(tag, weights), right_weights = hn::Load(tag, weights + lanes);
        const Real* values = tap + first * pitch + column;
#pragma GCC unroll 4
        for (int row = 0; row < weighed_together; ++row) {
          left[row] = hn::MulAdd(hn::Load(tag, values + row * pitch), left_weights, left[row]);
          right[row] = hn::MulAdd(hn::Load(tag, values + row * pitch + lanes), right_weights, right[row]);
        }
        weights += filter.pitch;
      }
#pragma GCC unroll 4
      for (int row = 0; row < weighed_together; ++row) {
        hn::Store(left[row], tag, sums[first + row] + column);
        hn::Store(right[row], tag, sums[first + row] + column + lanes);
      }
    }
}

// A brick is transposed in registers. It has 16 bytes of each of as many rows as a vector has lanes.
template <class Word>
struct Brick {
  using Wide = hn::CappedTag<Word, 32 / sizeof(Word)>;
  static constexpr std::int64_t rows = hn::MaxLanes(Wide()), columns = std::min<std::int64_t>(rows, 16 / sizeof(Word));

#if HWY_TARGET == HWY_SCALAR
  static HWY_INLINE void transpose(Rows<Word> from, Rows<Word> to) { *to.data = *from.data; }
#else
  // Shuffles stay within 16 bytes, so it is the loads that bring rows from further apart together.
  static HWY_INLINE auto load(Rows<Word> from, std::int64_t row) {
    if constexpr (rows == columns) {
      return hn::LoadU(Wide(), from[row]);
    } else {
      const hn::Half<Wide> half;
      return hn::Combine(Wide(), hn::LoadU(half, from[row + columns]), hn::LoadU(half, from[row]));
    }
  }

  static HWY_INLINE void interleave(hn::Vec<Wide> even, hn::Vec<Wide> odd, Rows<Word> to) {
    hn::StoreU(hn::InterleaveLower(Wide(), even, odd), Wide(), to[0]);
    hn::StoreU(hn::InterleaveUpper(Wide(), even, odd), Wide(), to[1]);
  }

  static HWY_INLINE void transpose(Rows<Word> from, Rows<Word> to) {
    if constexpr (columns == 2) {
      interleave(load(from, 0), load(from, 1), to);
    } else {
      const auto row0 = load(from, 0), row1 = load(from, 1), row2 = load(from, 2), row3 = load(from, 3);
      interleave(hn::InterleaveLower(Wide(), row0, row2), hn::InterleaveLower(Wide(), row1, row3), to);
      interleave(hn::InterleaveUpper(Wide(), row0, row2), hn::InterleaveUpper(Wide(), row1, row3), to.from(2, 0));
    }
  }
#endif
};

template <class Word>
void transpose(Rows<Word> from, std::int64_t rows, std::int64_t columns, Rows<Word> to) {
  const std::int64_t brick_rows = rows - rows % Brick<Word>::rows;
  const std::int64_t brick_columns = columns - columns % Brick<Word>::columns;
  for (std::int64_t row = 0; row < brick_rows; row += Brick<Word>::rows)
    for (std::int64_t column = 0; column < brick_columns; column += Brick<Word>::columns)
      Brick<Word>::transpose(from.from(row, column), to.from(column, row));
  for (std::int64_t row = 0; row < rows; ++row)
    for (std::int64_t column = row < brick_rows ? brick_columns : 0; column < columns; ++column)
      to[column][row] = from[row][column];
}

template <class Word>
void deal(Rows<Word> from, std::int64_t rows, std::int64_t columns, Rows<Word> to, std::int64_t panel_size) {
  constexpr Tag<Word> tag;
  constexpr std::int64_t lanes = hn::MaxLanes(tag);
  for (std::int64_t first = 0; first < columns; first += to.pitch, to.data += panel_size) {
    const std::int64_t width = std::min(to.pitch, columns - first);
    for (std::int64_t row = 0; row < rows; ++row) {
      const Word* source = from[row] + first;
      std::int64_t column = 0;
      for (; column + lanes <= width; column += lanes)
        hn::Store(hn::LoadU(tag, source + column), tag, to[row] + column);
      for (; column < width; ++column) to[row][column] = source[column];
    }
  }
}

template <class Word>
constexpr Moves<Word> moves = {transpose<Word>, deal<Word>};

}  // namespace

Microkernels microkernels() {  // NOLINT(misc-use-internal-linkage): kernels.cpp declares it for each target.
  return {microkernel_of<RealSums<float>>(),   microkernel_of<RealSums<double>>(),
          microkernel_of<IntegerSums>(),       microkernel_of<BitSums<false>>(),
          microkernel_of<BitSums<true>>(),     {moves<float>, moves<double>, moves<std::int32_t>},
          {add_rows<float>, add_rows<double>}, {weigh_taps<float>, weigh_taps<double>}};
}

}  // namespace stiletto::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
