#include "reference/evaluator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <type_traits>
#include <utility>

#include "epilogue/draws.cuh"
#include "numeric/types.h"
#include "quantize/scaling.cuh"

namespace stiletto::reference {
namespace {

using epilogue::NodeId;
using epilogue::Primitive;

template <class Number>
constexpr bool is_interval = std::is_same_v<Number, Interval>;

Interval around(double sum, const Allowance& allowance, Doubt doubt) {
  const double radius = doubt.only_steady         ? allowance.steady
                        : std::isinf(doubt.share) ? allowance.worst
                                                  : std::min(allowance.worst, allowance.likely * doubt.share);
  if (std::isinf(radius)) return {-infinity, infinity, true};
  Interval interval;
  interval.include(sum - radius);
  interval.include(sum + radius);
  return interval;
}

// Modulo 2^64.
u64 whole_number_in(const Call::Input& input, std::int64_t entry) {
  const Number number =
      input.value ? unpack(*input.value) : unpack(input.elements.format(), input.elements.code_at(entry, 0, 0));
  return round_to(formats::u64, number);
}

double scale_for(const quantization::Recipe& recipe, double largest) {
  return quantization::choose_scaling(recipe, {std::abs(static_cast<float>(largest))}, 1).scaling.scale;
}

// A scale grows with the largest magnitude, except that it is 1 for 0 and NaN for infinity.
Interval scale_for(const quantization::Recipe& recipe, const Interval& largest) {
  using F32 = std::numeric_limits<float>;
  Interval scales;
  if (largest.has_nan) scales.include(scale_for(recipe, not_a_number));
  for (const double point : {largest.low, largest.high, double{F32::denorm_min()}, double{F32::max()}})
    if (largest.contains(point)) scales.include(scale_for(recipe, std::max(point, 0.0)));
  return scales;
}

}  // namespace

template <class Number>
Evaluator<Number>::Evaluator(const Scene& scene, Doubt doubt, Evaluator* partner)
    : scene_(scene), graph_(scene.call.graph), doubt_(doubt), partner_(partner) {
  for (const epilogue::Node& node : graph_.nodes)
    memos_.push_back(
        {.is_in_doubt =
             std::holds_alternative<epilogue::Accumulator>(node) || std::holds_alternative<epilogue::Reduce>(node) ||
             std::ranges::any_of(operands_of(node), [&](NodeId operand) { return memos_[operand].is_in_doubt; })});
}

template <class Number>
void Evaluator<Number>::assume(Doubt doubt) {
  if (std::exchange(doubt_, doubt) != doubt) forget();
}

template <class Number>
void Evaluator<Number>::forget() {
  for (Memo& memo : memos_) memo.row = -1;
}

template <class Number>
const Number* Evaluator<Number>::evaluate(NodeId node, std::int64_t row, Columns columns) {
  Memo& memo = memos_[node];
  if (partner_ != nullptr && !memo.is_in_doubt) return partner_->evaluate(node, row, columns);
  if (std::exchange(memo.row, row) != row) {
    ++memo.stamp;
    memo.stamps.resize(graph_.shapes[node].columns);
    memo.values.resize(memo.stamps.size());
    memo.missing.resize(memo.stamps.size() + 1);
  }
  const std::uint64_t stamp = memo.stamp;
  std::size_t count = 0;
  for (const std::int64_t column : columns) {
    memo.missing[count] = column;
    count += std::exchange(memo.stamps[column], stamp) != stamp ? 1 : 0;
  }
  const Work work = {row, Columns(memo.missing).first(count), memo, node};
  if (count > 0) std::visit([&](const auto& kind) { compute(kind, work); }, graph_.nodes[node]);
  return memo.values.data();
}

template <class Number>
std::span<const Number> Evaluator<Number>::evaluate(NodeId node, std::int64_t row) {
  const auto count = static_cast<std::size_t>(graph_.shapes[node].columns);
  while (all_columns_.size() < count) all_columns_.push_back(std::ssize(all_columns_));
  return {evaluate(node, row, Columns(all_columns_).first(count)), count};
}

template <class Number>
Strided<Number> Evaluator<Number>::broadcast(NodeId operand, const Work& work) {
  static constexpr std::array<std::int64_t, 1> only_column = {0};
  const auto [rows, columns] = graph_.shapes[operand];
  return {evaluate(operand, rows == 1 ? 0 : work.row, columns == 1 ? Columns(only_column) : work.columns),
          columns == 1 ? 0 : 1};
}

// Copies each column from the operand's column source_of(it), except where that is negative.
template <class Number>
template <class Source>
void Evaluator<Number>::gather(NodeId operand, std::int64_t row, const Work& work, Source source_of) {
  const auto [rows, columns] = graph_.shapes[operand];
  std::vector<std::int64_t>&sources = work.memo.sources, &targets = work.memo.targets;
  sources.clear();
  targets.clear();
  for (const std::int64_t column : work.columns) {
    const std::int64_t source = source_of(column);
    if (source < 0) continue;
    sources.push_back(columns == 1 ? 0 : source);
    targets.push_back(column);
  }
  const Number* values = evaluate(operand, rows == 1 ? 0 : row, sources);
  for (std::size_t i = 0; i < targets.size(); ++i) work.memo.values[targets[i]] = values[sources[i]];
}

// A number that an engine is given, and may round to its precision.
template <class Number>
Number Evaluator<Number>::given(double value) const {
  if constexpr (is_interval<Number>) {
    Interval interval;
    interval.include(value);
    interval.include(scene_.call.precision.rounded(value));
    return interval;
  } else {
    return value;
  }
}

template <class Number>
Number Evaluator<Number>::sum_at(std::int64_t row, std::int64_t column) const {
  const Sum& sum = scene_.sums[row][column];
  if constexpr (is_interval<Number>) {
    return around(sum.value, scene_.model->allowance_for(sum), doubt_);
  } else {
    return sum.value;
  }
}

// Of alpha * sum + beta * C.
template <class Number>
Number Evaluator<Number>::complex_part(std::int64_t row, std::int64_t column) const {
  const Call& call = scene_.call;
  const int part = static_cast<int>(column % 2);
  if (call.d_form.structure == Structure::hermitian && part == 1 && column / 2 == row) return given(0);

  Number total = given(0);
  double size = 0;
  bool is_exact = true;
  const auto add_product = [&](std::complex<double> factor, const auto& part_of) {
    for (const int which : {0, 1}) {
      const double weight = which == part ? factor.real() : part == 0 ? -factor.imag() : factor.imag();
      if (weight == 0) continue;
      const Number term = combined(Primitive::multiply, part_of(which), given(weight));
      total = combined(Primitive::add, total, term);
      if constexpr (is_interval<Number>) {
        size += std::max(-term.low, term.high);
        is_exact &= total.low == total.high && static_cast<float>(term.low) == term.low;
      }
    }
  };
  add_product(call.alpha, [&](int which) { return sum_at(row, column - part + which); });
  add_product(call.beta, [&](int which) { return given(call.c.entry(scene_.entry).at(row, column / 2, which)); });
  if constexpr (is_interval<Number>) {
    // An engine may add the four terms in another order.
    const double slack = !is_exact && std::isfinite(size) ? 3 * call.precision.rounding * size : 0;
    return {total.low - slack, total.high + slack, total.has_nan};
  }
  return total;
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Accumulator& /*accumulator*/, const Work& work) {
  const Call& call = scene_.call;
  for (const std::int64_t column : work.columns) {
    Number& value = work.memo.values[column];
    if (call.parts == 2) {
      value = complex_part(work.row, column);
      continue;
    }
    value = sum_at(work.row, column);
    if (call.alpha != 1.0) value = combined(Primitive::multiply, value, given(call.alpha.real()));
    if (call.beta == 0.0) continue;
    const Number c = given(call.c.at(scene_.entry, work.row, column));
    value = combined(Primitive::add, value, combined(Primitive::multiply, c, given(call.beta.real())));
  }
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Load& load, const Work& work) {
  const Call::Input& input = scene_.call.inputs[load.input];
  std::optional<Call::Place> place = Call::Place{scene_.entry, work.row};
  if (input.output) place = scene_.call.place_of(*input.output, scene_.entry, work.row);
  for (const std::int64_t column : work.columns)
    work.memo.values[column] = given(place ? input.at(place->entry, place->row, column) : not_a_number);
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Lookup& lookup, const Work& work) {
  const bool lies_along_a_row = graph_.inputs[lookup.index].columns != 1;
  const double index = scene_.call.inputs[lookup.index].at(scene_.entry, work.row, lies_along_a_row ? work.row : 0);
  const bool exists = index >= 0 && index < static_cast<double>(graph_.inputs[lookup.table].rows);
  const Call::Input& table = scene_.call.inputs[lookup.table];
  for (const std::int64_t column : work.columns)
    work.memo.values[column] =
        given(exists ? table.at(scene_.entry, static_cast<std::int64_t>(index), column) : not_a_number);
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Constant& constant, const Work& work) {
  work.memo.values[0] = given(constant.value);
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Index& index, const Work& work) {
  for (const std::int64_t column : work.columns)
    work.memo.values[column] = given(
        scene_.call.precision.rounded(static_cast<double>(index.axis == epilogue::Axis::row ? work.row : column)));
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Random& random, const Work& work) {
  const u64 offset = random.seed_input ? whole_number_in(scene_.call.inputs[*random.seed_input], scene_.entry) : 0;
  const u64 key = epilogue::row_key(random.seed + offset, scene_.entry, work.row);
  for (const std::int64_t column : work.columns) work.memo.values[column] = given(epilogue::draw(key, column));
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Apply& step, const Work& work) {
  std::array<Strided<Number>, 3> operands;
  for (std::size_t i = 0; i < operands.size(); ++i)
    operands[i] = i < step.operands.size() ? broadcast(step.operands[i], work) : operands[0];
  apply(step.primitive, operands, work.columns, work.memo.values.data(), scene_.call.precision);
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Cast& cast, const Work& work) {
  std::optional<Rounder>& rounder = work.memo.rounder;
  if (!rounder) rounder.emplace(cast.type, cast.rounding);
  const Number no_draw = given(0);
  const Strided<Number> values = broadcast(cast.operands[0], work);
  const Strided<Number> draws = cast.operands.size() > 1 ? broadcast(cast.operands[1], work) : Strided{&no_draw, 0};
  for (const std::int64_t column : work.columns) {
    Number& result = work.memo.values[column];
    result = (*rounder)(values[column], draws[column]);
    // The largest of a wide integer type is not an F32.
    if constexpr (is_interval<Number>)
      if (result.low <= result.high) result.include(scene_.call.precision.rounded(result.high));
  }
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Take& take, const Work& work) {
  gather(take.operand, work.row, work,
         [&](std::int64_t column) { return take.first + column / take.run * take.stride + column % take.run; });
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Join& join, const Work& work) {
  const std::int64_t period = join.runs[0] + join.runs[1];
  for (const int side : {0, 1}) {
    gather(join.operands[side], work.row, work, [&](std::int64_t column) {
      const std::int64_t place = column % period - side * join.runs[0];
      return place >= 0 && place < join.runs[side] ? column / period * join.runs[side] + place : -1;
    });
  }
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Reduce& /*reduce*/, const Work& work) {
  const Reduced* results = scene_.reduced[work.node][work.row];
  for (const std::int64_t column : work.columns) {
    if constexpr (is_interval<Number>) {
      work.memo.values[column] = results[column].within(doubt_.share);
    } else {
      work.memo.values[column] = results[column].value;
    }
  }
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Spread& spread, const Work& work) {
  gather(spread.operand, work.row / spread.block.rows, work,
         [&](std::int64_t column) { return column / spread.block.columns; });
}

template <class Number>
void Evaluator<Number>::compute(const epilogue::Scale& scale, const Work& work) {
  const quantization::Recipe recipe = {.values = formats::f32,
                                       .codes = format_of(scale.code_type),
                                       .scales = format_of(scale.scale_type),
                                       .power_of_two = scale.power_of_two || scale.scale_type == DataType::ue8m0};
  const Strided<Number> largest = broadcast(scale.operand, work);
  for (const std::int64_t column : work.columns) work.memo.values[column] = scale_for(recipe, largest[column]);
}

template class Evaluator<double>;
template class Evaluator<Interval>;

}  // namespace stiletto::reference
