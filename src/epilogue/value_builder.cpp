#include "epilogue/value_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "epilogue/lexer.h"
#include "epilogue/limits.h"

namespace stiletto::epilogue {
namespace {

using Kind = AxisOrigin::Kind;

bool is_wide(const Value& value) { return value.rows.is_full() && value.columns.is_full() && !value.is_reduction; }

}  // namespace

std::optional<double> ValueBuilder::number(const Value& value) const {
  const auto* constant = std::get_if<Constant>(&graph_->node(value.node));
  return constant != nullptr && !value.imaginary ? std::optional(constant->value) : std::nullopt;
}

void ValueBuilder::check_real(const Value& value) const {
  if (value.imaginary)
    source_.fail(place_, "'{}' needs real values, but one is complex; take real(x), imag(x) or abs(x) first", place_);
}

void ValueBuilder::check_elementwise() const {
  if (confines_.writes_triangle)
    source_.fail(place_,
                 "only a triangle of D is computed, so the epilogue can neither reduce nor move columns; apply this "
                 "to the result in a call of its own");
}

void ValueBuilder::check_block(Block block) const {
  if (confines_.has_groups_of_rows && is_partial(block.rows))
    source_.fail(place_,
                 "a block of {} rows could lie across two groups; use blocks of one row, or of all rows of a group",
                 block.rows);
}

template <class MakeNode>
Value ValueBuilder::each_part(const Value& value, MakeNode make_node) const {
  Value result = value.with({graph_->add(make_node(value.node))});
  if (value.imaginary) result.imaginary = graph_->add(make_node(*value.imaginary));
  return result;
}

Value ValueBuilder::literal(double number) const {
  if (graph_->precision() == DataType::f32 && std::isfinite(number) && !fits_f32(number))
    source_.fail(place_, "{} is outside the range of f32, in which this epilogue is computed", number);
  return constant(number);
}

Value ValueBuilder::complex(const Value& real, const Value& imaginary) const {
  Values parts = {real, imaginary};
  const Value result = align(parts, both_axes);
  return result.with(complex_of(*graph_, parts[0].node, parts[1].node));
}

Value ValueBuilder::imaginary_part(const Value& value) const {
  if (value.imaginary) return value.real_part().with({*value.imaginary});
  return apply(Primitive::where, {value, constant(0), constant(0)});  // The value still gives the result its shape.
}

Value ValueBuilder::index(Axis axis, std::int64_t count) const {
  Value result{graph_->add(Index{axis, count})};
  along(result, axis) = {Kind::full};
  return result;
}

bool ValueBuilder::needs_spreading(const Value& value, const Values& others, Axis axis) const {
  const AxisOrigin& own = along(value, axis);
  if (own.block == 1 || along(graph_->shape(value.node), axis) == own.covered) return false;
  return std::ranges::any_of(others, [&](const Value& other) {
    const AxisOrigin& origin = along(other, axis);
    const std::int64_t length = origin.block == 1 ? along(graph_->shape(other.node), axis) : origin.covered;
    return origin.block != own.block && length == own.covered;
  });
}

Value ValueBuilder::align(Values& values, std::span<const Axis> axes) const {
  const Values given = values;
  for (Value& value : values) {
    Block block{1, 1};
    Shape target = shape(value);
    for (const Axis axis : axes) {
      if (!needs_spreading(value, given, axis)) continue;
      along(block, axis) = along(value, axis).block;
      along(target, axis) = along(value, axis).covered;
    }
    value = spread(value, block, target);
  }

  Value result;
  for (const Axis axis : axes) {
    const auto length = [&](const Value& value) { return along(graph_->shape(value.node), axis); };
    const Value& leader = *std::ranges::max_element(values, {}, [&](const Value& value) {
      return std::tuple(length(value) != 1, along(value, axis).kind, along(value, axis).block);
    });
    for (const Value& value : values)
      if (length(value) != 1 && length(value) != length(leader))
        source_.fail(
            place_, "values of {} x {} and {} x {} meet here, but their {}", shape(leader).rows, shape(leader).columns,
            shape(value).rows, shape(value).columns,
            axis == Axis::row
                ? "rows differ; give them equally many, or one of them a single row"
                : "widths differ; give an input the width that it meets, or the shape [M, 1] for a value per row; or "
                  "cut the wider value with x[:, first:end], or repeat the narrower with tile(x, like)");
    along(result, axis) = along(leader, axis);
  }
  result.is_reduction = std::ranges::any_of(values, &Value::is_reduction) && std::ranges::none_of(values, is_wide);
  return result;
}

Value ValueBuilder::apply(Primitive primitive, Values operands) const {
  const Value result = align(operands, both_axes);
  std::vector<Complex> parts;
  for (const Value& operand : operands) {
    if (!has_complex_meaning(primitive)) check_real(operand);
    parts.push_back(operand.parts());
  }
  return result.with(apply_complex(*graph_, primitive, parts));
}

Value ValueBuilder::reduce(Reduction reduction, const Value& value, Block block, bool keeps_axes) const {
  check_elementwise();
  check_block(block);
  if (reduction != Reduction::sum) check_real(value);
  Value result = each_part(value, [&](NodeId part) { return Reduce{reduction, part, block}; });
  result.type.reset();
  result.is_reduction = true;
  for (const Axis axis : both_axes) {
    const std::int64_t side = along(block, axis);
    if (side == Block::whole) along(result, axis) = {keeps_axes ? Kind::single : Kind::removed};
    if (is_partial(side)) along(result, axis) = {Kind::full, side, along(graph_->shape(value.node), axis)};
  }
  return result;
}

Value ValueBuilder::spread(const Value& value, Block block, Shape target) const {
  if (block == Block{1, 1}) return value;
  if (is_partial(block.rows) || is_partial(block.columns)) check_elementwise();
  check_block(block);
  Value result = each_part(value, [&](NodeId part) { return Spread{part, block, target}; });
  for (const Axis axis : both_axes)
    if (along(block, axis) != 1) along(result, axis) = {Kind::full};
  return result;
}

Value ValueBuilder::stretch(const Value& value, Shape target) const {
  const Shape own = shape(value);
  const auto side = [&](Axis axis) { return along(own, axis) == along(target, axis) ? 1 : Block::whole; };
  return spread(value, {side(Axis::row), side(Axis::column)}, target);
}

Value ValueBuilder::take(const Value& value, std::int64_t first, std::int64_t run, std::int64_t stride,
                         std::int64_t count) const {
  if (run == count && count == width(value)) return value;
  check_elementwise();
  // One run has no stride to speak of, and equal cuts must be equal nodes.
  Value result =
      each_part(value, [&](NodeId part) { return Take{part, first, run, run == count ? count : stride, count}; });
  result.columns = {Kind::full};
  return result;
}

Value ValueBuilder::cut(const Value& value, std::int64_t first, std::int64_t count) const {
  return take(value, first, count, count, count);
}

Value ValueBuilder::join(Value result, const Values& parts, std::array<std::int64_t, 2> runs) const {
  const std::int64_t count = width(parts[0]) + width(parts[1]);
  if (count > max_length) source_.fail(place_, "this has {} columns, but at most {} are accepted", count, max_length);
  check_elementwise();
  // With no columns there are no runs. A sum has the same shape, and still needs both parts.
  const auto both = [&](std::array<NodeId, 2> nodes) {
    return count == 0 ? graph_->apply(Primitive::add, {nodes[0], nodes[1]}) : graph_->add(Join{nodes, runs, count});
  };
  result.node = both({parts[0].node, parts[1].node});
  if (parts[0].imaginary || parts[1].imaginary)
    result.imaginary = both({imaginary_part(parts[0]).node, imaginary_part(parts[1]).node});
  result.columns = {Kind::full};
  if (parts[0].type == parts[1].type) result.type = parts[0].type;
  return result;
}

Value ValueBuilder::interleave(const Value& first, const Value& second, std::optional<std::int64_t> run) const {
  if (first.node == second.node && first.imaginary == second.imaginary && !first.columns.is_full()) return first;
  Values parts = {first, second};
  const Value result = align(parts, both_axes);
  const std::int64_t common = width(parts[0]) == 1 ? width(parts[1]) : width(parts[0]);
  if (run && common % *run != 0)
    source_.fail(place_, "the joined value has {} columns, which blocks of {} do not divide; choose a block that does",
                 2 * common, 2 * *run);
  for (Value& part : parts) part = stretch(part, {shape(part).rows, common});
  return join(result, parts, {run.value_or(common), run.value_or(common)});
}

Value ValueBuilder::concatenate(const Value& first, const Value& second) const {
  Values parts = {first, second};
  if ((width(first) == 0) != (width(second) == 0))
    source_.fail(place_, "one of these values has no columns; leave it out");
  const Value result = align(parts, std::array{Axis::row});
  return join(result, parts, {width(first), width(second)});
}

}  // namespace stiletto::epilogue
