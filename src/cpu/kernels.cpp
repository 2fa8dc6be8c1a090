#include "cpu/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "epilogue/draws.cuh"
#include "runtime/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace stiletto::cpu::HWY_NAMESPACE {

// Of microkernels.cpp and dots.cpp.
Microkernels microkernels();
const DotKernels* dot_kernels();

namespace {

template <class Real>
using Tag = hn::CappedTag<Real, max_lanes>;
template <class Real>
constexpr int lanes = hn::MaxLanes(Tag<Real>());

template <class Real>
HWY_INLINE auto load(const Real* from) {
  return hn::LoadU(Tag<Real>(), from);
}
template <class Vector, class Real>
HWY_INLINE void store(Vector values, Real* to) {
  hn::StoreU(values, Tag<Real>(), to);
}

template <epilogue::Primitive primitive>
constexpr bool is_transcendental = [] {
  using enum epilogue::Primitive;
  return primitive == exp || primitive == log || primitive == tanh || primitive == sigmoid || primitive == erfc;
}();

// F64 takes the C library's functions.
using std::erfc, std::exp, std::log, std::tanh;

// Neither side overflows on its way to a subnormal result.
double sigmoid(double x) {
  const double small = std::exp(-std::fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <epilogue::Primitive primitive, class Value>
HWY_INLINE Value transcendental(Value x) {
  using epilogue::Primitive;
  if constexpr (primitive == Primitive::exp) return exp(x);
  if constexpr (primitive == Primitive::log) return log(x);
  if constexpr (primitive == Primitive::tanh) return tanh(x);
  if constexpr (primitive == Primitive::sigmoid) return sigmoid(x);
  if constexpr (primitive == Primitive::erfc) return erfc(x);
}

template <epilogue::Primitive primitive, class Vector>
HWY_INLINE Vector evaluate(Vector x, [[maybe_unused]] Vector y, [[maybe_unused]] Vector z) {
  using enum epilogue::Primitive;
  [[maybe_unused]] const Vector zero = hn::Zero(hn::DFromV<Vector>()), one = hn::Set(hn::DFromV<Vector>(), 1);
  if constexpr (primitive == add) return hn::Add(x, y);
  if constexpr (primitive == subtract) return hn::Sub(x, y);
  if constexpr (primitive == multiply) return hn::Mul(x, y);
  if constexpr (primitive == divide || primitive == unscale) return hn::Div(x, y);
  if constexpr (primitive == negate) return hn::Neg(x);
  if constexpr (primitive == abs) return hn::Abs(x);
  if constexpr (primitive == minimum) return hn::IfThenElse(hn::Or(hn::IsNaN(y), hn::Lt(y, x)), y, x);
  if constexpr (primitive == maximum) return hn::IfThenElse(hn::Or(hn::IsNaN(y), hn::Lt(x, y)), y, x);
  if constexpr (primitive == less) return hn::IfThenElseZero(hn::Lt(x, y), one);
  if constexpr (primitive == less_equal) return hn::IfThenElseZero(hn::Le(x, y), one);
  if constexpr (primitive == equal) return hn::IfThenElseZero(hn::Eq(x, y), one);
  if constexpr (primitive == where) return hn::IfThenElse(hn::Eq(x, zero), z, y);
  if constexpr (primitive == sqrt) return hn::Sqrt(x);
  if constexpr (primitive == rsqrt) return hn::Div(one, hn::Sqrt(x));
  if constexpr (primitive == multiply_add) return hn::MulAdd(x, y, z);
}

constexpr std::int64_t bundle_lanes = std::int64_t{Floats::size} * lanes<float>;

HWY_INLINE Floats load_bundle(const float* from) {
  return each([&](std::int64_t part) HWY_ATTR { return load(from + part * lanes<float>); }, Bundle<int>{{0, 1, 2, 3}});
}

HWY_INLINE void store_bundle(const Floats& values, float* to) {
#pragma GCC unroll 4
  for (std::int64_t part = 0; part < Floats::size; ++part) store(values.parts[part], to + part * lanes<float>);
}

// Calls loop(count, to, from...), which takes only whole bundles. What is left of the row goes through copies, since
// every instruction that minded its end would slow the loop down.
template <class Loop, class... Sources>
HWY_INLINE void in_bundles(const Loop& loop, std::int64_t columns, float* to, const Sources*... from) {
  const std::int64_t whole = columns - columns % bundle_lanes;
  if (whole > 0) loop(whole, to, from...);
  if (whole == columns) return;
  const auto copy_rest = [&](const float* source, float* target) HWY_ATTR {
    for (std::int64_t lane = 0; lane < bundle_lanes && whole + lane < columns; lane += lanes<float>)
      store(load(source + lane), target + lane);
  };
  const auto rest_of = [&](const float* source) HWY_ATTR {
    std::array<float, bundle_lanes> rest = {};
    copy_rest(source + whole, rest.data());
    return rest;
  };
  float results[bundle_lanes];
  loop(bundle_lanes, results, rest_of(from).data()...);
  copy_rest(results, to + whole);
}

template <epilogue::Primitive primitive>
HWY_NOINLINE void apply_to_bundles(std::int64_t count, float* to, const float* x) {
  for (std::int64_t first = 0; first < count; first += bundle_lanes)
    store_bundle(transcendental<primitive>(load_bundle(x + first)), to + first);
}

template <class Real, epilogue::Primitive primitive>
void apply_one(const std::array<Lanes<Real>, 3>& operands, std::int64_t rows, std::int64_t columns, Rows<Real> to) {
  constexpr int arity = epilogue::info_of(primitive).arity;
  const Lanes<Real> x = operands[0], y = operands[arity > 1 ? 1 : 0], z = operands[arity - 1];
  for (std::int64_t row = 0; row < rows; ++row) {
    if constexpr (!is_transcendental<primitive>) {
      // With narrow vectors, moving four pointers for each would cost more than the operation.
      constexpr int step = std::max<int>(lanes<Real>, max_lanes * sizeof(float) / sizeof(Real));
      const Real *x_at = x.at(row, 0), *y_at = y.at(row, 0), *z_at = z.at(row, 0);
#pragma GCC unroll 2
      for (Real *at = to[row], *const end = at + columns; at < end; at += step) {
#pragma GCC unroll 2
        for (int lane = 0; lane < step; lane += lanes<Real>)
          store(evaluate<primitive>(load(x_at + lane), load(y_at + lane), load(z_at + lane)), at + lane);
        x_at += step & x.column_mask;
        y_at += step & y.column_mask;
        z_at += step & z.column_mask;
      }
    } else if constexpr (std::is_same_v<Real, double>) {
      for (std::int64_t column = 0; column < columns; ++column)
        to[row][column] = transcendental<primitive>(*x.at(row, column));
    } else {
      in_bundles(apply_to_bundles<primitive>, columns, to[row], x.at(row, 0));
    }
  }
}

template <epilogue::Primitive gate, bool is_cubic>
void activate_bundles(const Activation& activation, std::int64_t count, float* to, const float* x, const float* y) {
  const Floats scale = all(activation.scale), linear = all(activation.linear),
               cubic = all(activation.cubic.value_or(0));
  for (std::int64_t first = 0; first < count; first += bundle_lanes) {
    const Floats sum = y == nullptr ? load_bundle(x + first) : add(load_bundle(x + first), load_bundle(y + first));
    const Floats slope = is_cubic ? multiply_add(multiply(sum, sum), cubic, linear) : linear;
    store_bundle(multiply(multiply(scale, sum), transcendental<gate>(multiply(sum, slope))), to + first);
  }
}

void activate(const Activation& activation, Lanes<float> x, Lanes<float> y, std::int64_t rows, std::int64_t columns,
              Rows<float> to) {
  using enum epilogue::Primitive;
  auto* chosen = activation.cubic ? activate_bundles<sigmoid, true> : activate_bundles<sigmoid, false>;
  if (activation.gate == erfc) chosen = activate_bundles<erfc, false>;
  const auto loop = [&](std::int64_t count, float* results, const float* first, const float* second = nullptr) {
    chosen(activation, count, results, first, second);
  };
  for (std::int64_t row = 0; row < rows; ++row) {
    if (y.data == nullptr) {
      in_bundles(loop, columns, to[row], x.at(row, 0));
    } else {
      in_bundles(loop, columns, to[row], x.at(row, 0), y.at(row, 0));
    }
  }
}

template <class Real, std::size_t... Indices>
constexpr auto loops_of(std::index_sequence<Indices...> /*indices*/) {
  return std::array{&apply_one<Real, epilogue::primitives[Indices].primitive>...};
}

template <class Real>
void apply(epilogue::Primitive primitive, const std::array<Lanes<Real>, 3>& operands, std::int64_t rows,
           std::int64_t columns, Rows<Real> to) {
  static constexpr auto loops = loops_of<Real>(std::make_index_sequence<std::size(epilogue::primitives)>());
  loops[static_cast<std::size_t>(primitive)](operands, rows, columns, to);
}

// The compiler vectorises the inner loop, since it knows its length.
template <class Real>
void draw(std::uint64_t key, std::int64_t first_column, std::int64_t columns, Real* to) {
  for (std::int64_t column = 0; column < columns; column += max_lanes) {
    const auto first = static_cast<u32>(first_column + column);
    for (u32 lane = 0; lane < max_lanes; ++lane) to[column + lane] = epilogue::draw(key, first + lane);
  }
}

template <class Real, epilogue::Reduction reduction>
struct Reducer {
  using Vector = hn::Vec<Tag<Real>>;
  static constexpr epilogue::ReductionInfo info = epilogue::info_of(reduction);

  static HWY_INLINE Vector term(const Real* from) { return info.of_magnitudes ? hn::Abs(load(from)) : load(from); }
  static HWY_INLINE Vector combine(Vector x, Vector y) { return evaluate<info.combine>(x, y, y); }

  // Of `count` vectors that lie `stride` apart.
  static Vector tree(const Real* from, std::int64_t stride, std::int64_t count) {
    if (count == 1) return term(from);
    if (count == 4)
      return combine(combine(term(from), term(from + stride)),
                     combine(term(from + 2 * stride), term(from + 3 * stride)));
    const std::int64_t half = count > 4 ? round_up(count / 2, 4) : count / 2;
    return combine(tree(from, stride, half), tree(from + half * stride, stride, count - half));
  }

  static void down(Rows<Real> from, std::int64_t rows, std::int64_t columns, Real* to) {
    for (std::int64_t column = 0; column < columns; column += lanes<Real>)
      store(tree(from.data + column, from.pitch, rows), to + column);
  }

  static HWY_INLINE Real of_run(const Real* from, std::int64_t count) {
    const std::int64_t vectors = count / lanes<Real>, rest = count % lanes<Real>;
    Vector parts = hn::Set(Tag<Real>(), info.identity);
    if (rest != 0) parts = hn::IfThenElse(hn::FirstN(Tag<Real>(), rest), term(from + count - rest), parts);
    if (vectors > 0) parts = combine(tree(from, lanes<Real>, vectors), parts);
    // Each round combines the lanes with those half as far away as before.
    const hn::RebindToSigned<Tag<Real>> integers;
    const auto lane = hn::Iota(integers, 0);
    for (int distance = lanes<Real> / 2; distance > 0; distance /= 2)
      parts = combine(parts, hn::TableLookupLanes(
                                 parts, hn::IndicesFromVec(Tag<Real>(), hn::Xor(lane, hn::Set(integers, distance)))));
    return hn::GetLane(parts);
  }

  static void along(const Real* from, std::int64_t columns, std::int64_t run, Real* to) {
    for (std::int64_t first = 0; first < columns; first += run)
      *to++ = of_run(from + first, std::min(run, columns - first));
  }
};

template <class Real, std::size_t... Indices>
constexpr auto reducers_of(std::index_sequence<Indices...> /*indices*/) {
  return std::array{std::pair(&Reducer<Real, epilogue::reductions[Indices].reduction>::down,
                              &Reducer<Real, epilogue::reductions[Indices].reduction>::along)...};
}
template <class Real>
constexpr auto reducers = reducers_of<Real>(std::make_index_sequence<std::size(epilogue::reductions)>());

template <class Real>
void reduce_down(epilogue::Reduction reduction, Rows<Real> from, std::int64_t rows, std::int64_t columns, Real* to) {
  reducers<Real>[static_cast<std::size_t>(reduction)].first(from, rows, columns, to);
}

template <class Real>
void reduce_along(epilogue::Reduction reduction, const Real* from, std::int64_t columns, std::int64_t run, Real* to) {
  reducers<Real>[static_cast<std::size_t>(reduction)].second(from, columns, run, to);
}

void store_s32(const double* from, std::int64_t count, void* to) {
  using Limits = std::numeric_limits<std::int32_t>;
  constexpr Tag<double> tag;
  constexpr hn::Rebind<std::int32_t, Tag<double>> integers;
  for (std::int64_t first = 0; first < count; first += lanes<double>) {
    const auto numbers = hn::IfThenZeroElse(hn::IsNaN(load(from + first)), load(from + first));
    const auto whole = hn::Round(hn::Clamp(numbers, hn::Set(tag, Limits::min()), hn::Set(tag, Limits::max())));
    std::int32_t results[lanes<double>];
    hn::StoreU(hn::DemoteTo(integers, whole), integers, results);
    std::memcpy(static_cast<u8*>(to) + first * sizeof(std::int32_t), results, sizeof(results));
  }
}

template <class Real>
constexpr RealLoops<Real> real_loops = {apply<Real>, draw<Real>, reduce_down<Real>, reduce_along<Real>};

const Kernels* kernels() {
  static const Kernels table = {hwy::TargetName(HWY_TARGET),
                                {real_loops<float>, real_loops<double>},
                                activate,
                                store_s32,
                                microkernels(),
                                dot_kernels()};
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
