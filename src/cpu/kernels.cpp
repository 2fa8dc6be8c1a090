#include "cpu/kernels.h"

#include <algorithm>

#include "epilogue/draws.cuh"
#include "runtime/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace stiletto::cpu::HWY_NAMESPACE {
namespace {

constexpr int lanes = hn::MaxLanes(FloatTag());

// Two vectors of sums per row, and room to spare for the operands, in 32 registers or in 16.
constexpr int panel_rows = HWY_ARCH_ARM_A64 || lanes == 16 ? 12 : 6;
constexpr int panel_columns = 2 * lanes;

HWY_INLINE Floats load(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, FloatTag(), to); }

template <int Rows>
void multiply(int rows, int depth, const float* a, const float* b, FloatRows sums, bool add) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply<Rows - 1>(rows, depth, a, b, sums, add);
  }
  // The arrays stay in registers only if every loop over them is unrolled.
  Floats left[Rows], right[Rows];
#pragma GCC unroll 16
  for (int row = 0; row < Rows; ++row) left[row] = right[row] = all(0);
#pragma GCC unroll 2
  for (int step = 0; step < depth; ++step, ++a, b += panel_columns) {
    const Floats b_left = load(b), b_right = load(b + lanes);
#pragma GCC unroll 16
    for (std::int64_t row = 0; row < Rows; ++row) {
      const Floats a_value = all(a[row * packed_row_pitch]);
      left[row] = hn::MulAdd(a_value, b_left, left[row]);
      right[row] = hn::MulAdd(a_value, b_right, right[row]);
    }
  }
#pragma GCC unroll 16
  for (int row = 0; row < Rows; ++row) {
    float* to = sums[row];
    store(add ? hn::Add(load(to), left[row]) : left[row], to);
    store(add ? hn::Add(load(to + lanes), right[row]) : right[row], to + lanes);
  }
}

#if HWY_TARGET == HWY_SCALAR
constexpr int square = 1;
HWY_INLINE void transpose_square(FloatRows from, FloatRows to) { *to.data = *from.data; }
#else
constexpr int square = 4;
HWY_INLINE void transpose_square(FloatRows from, FloatRows to) {
  const hn::FixedTag<float, square> tag;
  const auto row0 = hn::LoadU(tag, from[0]), row1 = hn::LoadU(tag, from[1]);
  const auto row2 = hn::LoadU(tag, from[2]), row3 = hn::LoadU(tag, from[3]);
  const auto even_low = hn::InterleaveLower(tag, row0, row2), even_high = hn::InterleaveUpper(tag, row0, row2);
  const auto odd_low = hn::InterleaveLower(tag, row1, row3), odd_high = hn::InterleaveUpper(tag, row1, row3);
  hn::StoreU(hn::InterleaveLower(tag, even_low, odd_low), tag, to[0]);
  hn::StoreU(hn::InterleaveUpper(tag, even_low, odd_low), tag, to[1]);
  hn::StoreU(hn::InterleaveLower(tag, even_high, odd_high), tag, to[2]);
  hn::StoreU(hn::InterleaveUpper(tag, even_high, odd_high), tag, to[3]);
}
#endif

void transpose(FloatRows from, std::int64_t rows, std::int64_t columns, FloatRows to) {
  const std::int64_t square_rows = rows - rows % square, square_columns = columns - columns % square;
  for (std::int64_t row = 0; row < square_rows; row += square)
    for (std::int64_t column = 0; column < square_columns; column += square)
      transpose_square(from.from(row, column), to.from(column, row));
  for (std::int64_t row = 0; row < rows; ++row)
    for (std::int64_t column = row < square_rows ? square_columns : 0; column < columns; ++column)
      to[column][row] = from[row][column];
}

template <epilogue::Primitive primitive>
HWY_INLINE Floats evaluate(Floats x, [[maybe_unused]] Floats y, [[maybe_unused]] Floats z) {
  using enum epilogue::Primitive;
  if constexpr (primitive == add) return hn::Add(x, y);
  if constexpr (primitive == subtract) return hn::Sub(x, y);
  if constexpr (primitive == multiply) return hn::Mul(x, y);
  if constexpr (primitive == divide || primitive == unscale) return hn::Div(x, y);
  if constexpr (primitive == negate) return hn::Neg(x);
  if constexpr (primitive == abs) return hn::Abs(x);
  if constexpr (primitive == minimum) return hn::IfThenElse(hn::IsNaN(y), y, at_most(x, y));
  if constexpr (primitive == maximum) return hn::IfThenElse(hn::IsNaN(y), y, at_least(x, y));
  if constexpr (primitive == less) return hn::IfThenElseZero(hn::Lt(x, y), all(1));
  if constexpr (primitive == less_equal) return hn::IfThenElseZero(hn::Le(x, y), all(1));
  if constexpr (primitive == equal) return hn::IfThenElseZero(hn::Eq(x, y), all(1));
  if constexpr (primitive == where) return hn::IfThenElse(hn::Eq(x, all(0)), z, y);
  if constexpr (primitive == exp) return HWY_NAMESPACE::exp(x);
  if constexpr (primitive == log) return HWY_NAMESPACE::log(x);
  if constexpr (primitive == sqrt) return hn::Sqrt(x);
  if constexpr (primitive == rsqrt) return hn::Div(all(1), hn::Sqrt(x));
  if constexpr (primitive == tanh) return HWY_NAMESPACE::tanh(x);
  if constexpr (primitive == sigmoid) return HWY_NAMESPACE::sigmoid(x);
  if constexpr (primitive == erfc) return HWY_NAMESPACE::erfc(x);
  if constexpr (primitive == multiply_add) return hn::MulAdd(x, y, z);
}

template <epilogue::Primitive primitive>
void apply_one(const std::array<Lanes, 3>& operands, std::int64_t rows, std::int64_t columns, FloatRows to) {
  constexpr int arity = epilogue::info_of(primitive).arity;
  const Lanes x = operands[0], y = operands[arity > 1 ? 1 : 0], z = operands[arity - 1];
  for (std::int64_t row = 0; row < rows; ++row)
    for (std::int64_t column = 0; column < columns; column += lanes)
      store(evaluate<primitive>(load(x.at(row, column)), load(y.at(row, column)), load(z.at(row, column))),
            to[row] + column);
}

template <std::size_t... Rows>
constexpr auto loops_of(std::index_sequence<Rows...> /*rows*/) {
  return std::array{&apply_one<epilogue::primitives[Rows].primitive>...};
}

void apply(epilogue::Primitive primitive, const std::array<Lanes, 3>& operands, std::int64_t rows, std::int64_t columns,
           FloatRows to) {
  static constexpr auto loops = loops_of(std::make_index_sequence<std::size(epilogue::primitives)>());
  loops[static_cast<std::size_t>(primitive)](operands, rows, columns, to);
}

// The compiler vectorises the inner loop, since it knows its length.
void draw(std::uint64_t key, std::int64_t first_column, std::int64_t columns, float* to) {
  for (std::int64_t column = 0; column < columns; column += max_lanes) {
    const auto first = static_cast<u32>(first_column + column);
    for (u32 lane = 0; lane < max_lanes; ++lane) to[column + lane] = epilogue::draw(key, first + lane);
  }
}

template <epilogue::Reduction reduction>
struct Reducer {
  static constexpr epilogue::ReductionInfo info = epilogue::info_of(reduction);

  static HWY_INLINE Floats term(const float* from) { return info.of_magnitudes ? hn::Abs(load(from)) : load(from); }
  static HWY_INLINE Floats combine(Floats x, Floats y) { return evaluate<info.combine>(x, y, y); }

  // Of `count` vectors that lie `stride` apart.
  static Floats tree(const float* from, std::int64_t stride, std::int64_t count) {
    if (count == 1) return term(from);
    if (count == 4)
      return combine(combine(term(from), term(from + stride)),
                     combine(term(from + 2 * stride), term(from + 3 * stride)));
    const std::int64_t half = count > 4 ? round_up(count / 2, 4) : count / 2;
    return combine(tree(from, stride, half), tree(from + half * stride, stride, count - half));
  }

  static void down(FloatRows from, std::int64_t rows, std::int64_t columns, float* to) {
    for (std::int64_t column = 0; column < columns; column += lanes)
      store(tree(from.data + column, from.pitch, rows), to + column);
  }

  static HWY_INLINE float of_run(const float* from, std::int64_t count) {
    const std::int64_t vectors = count / lanes;
    Floats parts = all(info.identity);
    if (count % lanes != 0)
      parts = hn::IfThenElse(hn::FirstN(FloatTag(), count % lanes), term(from + vectors * lanes), parts);
    if (vectors > 0) parts = combine(tree(from, lanes, vectors), parts);
    // Each round combines the lanes with those half as far away as before.
    const Integers lane = hn::Iota(IntegerTag(), 0);
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      parts = combine(
          parts, hn::TableLookupLanes(parts, hn::IndicesFromVec(FloatTag(), hn::Xor(lane, all_integers(distance)))));
    return hn::GetLane(parts);
  }

  static void along(const float* from, std::int64_t columns, std::int64_t run, float* to) {
    for (std::int64_t first = 0; first < columns; first += run)
      *to++ = of_run(from + first, std::min(run, columns - first));
  }
};

template <std::size_t... Rows>
constexpr auto reducers_of(std::index_sequence<Rows...> /*rows*/) {
  return std::array{std::pair(&Reducer<epilogue::reductions[Rows].reduction>::down,
                              &Reducer<epilogue::reductions[Rows].reduction>::along)...};
}
constexpr auto reducers = reducers_of(std::make_index_sequence<std::size(epilogue::reductions)>());

void reduce_down(epilogue::Reduction reduction, FloatRows from, std::int64_t rows, std::int64_t columns, float* to) {
  reducers[static_cast<std::size_t>(reduction)].first(from, rows, columns, to);
}

void reduce_along(epilogue::Reduction reduction, const float* from, std::int64_t columns, std::int64_t run, float* to) {
  reducers[static_cast<std::size_t>(reduction)].second(from, columns, run, to);
}

const Kernels* kernels() {
  static const Kernels table = {hwy::TargetName(HWY_TARGET),
                                panel_rows,
                                panel_columns,
                                multiply<panel_rows>,
                                transpose,
                                apply,
                                draw,
                                reduce_down,
                                reduce_along};
  return &table;
}

}  // namespace
}  // namespace stiletto::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stiletto::cpu {

HWY_EXPORT(kernels);

const Kernels& best_kernels() { return *HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace stiletto::cpu
#endif
