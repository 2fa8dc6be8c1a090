// Functions that give one value for each block of a matrix, and the way back.
#include <cstdint>

#include "epilogue/call.h"
#include "epilogue/forms.h"
#include "numeric/types.h"
#include "quantize/checks.h"
#include "runtime/integers.cuh"
#include "stiletto/error.h"

namespace stiletto::epilogue::forms {
namespace {

Axis axis_of(const Call& call, const Expression& argument) {
  const std::optional<double> number = call.builder().number(call.scope().value_of(argument));
  if (number != -1 && number != -2)
    call.fail(argument,
              "an axis is -1 (along a row) or -2 (down a column){}; to compare two values, use maximum or minimum",
              number ? fmt::format(", not {}", *number) : "");
  return number == -1 ? Axis::column : Axis::row;
}

Block reduced_block(const Call& call) {
  if (!call.has("axis")) return call.block("block");
  const std::span<const Expression> axes = elements_of(call["axis"]);
  const Axis axis = axis_of(call, axes.front());
  if (axes.size() == 1) return block_along(axis, call.has("block") ? call.count(call["block"]) : Block::whole);
  if (axes.size() > 2 || axis_of(call, axes.back()) == axis) call.fail(axes.back(), "name each axis only once");
  return call.block("block");
}

Value reduced_as(const Call& call, const Value& x, Reduction reduction) {
  const Block block = reduced_block(call);
  return call.builder().reduce(reduction, x, block, call.flag("keepdims"));
}

// How many elements each block has along an axis. The last block may be short.
Value count_along(const ValueBuilder& builder, Axis axis, std::int64_t length, std::int64_t side) {
  const Value all = builder.constant(static_cast<double>(length));
  if (side == Block::whole) return all;
  const Value most = builder.constant(static_cast<double>(side));
  if (length % side == 0) return most;
  const Value before = builder.apply(Primitive::multiply, {builder.index(axis, divide_up(length, side)), most});
  return builder.apply(Primitive::minimum, {builder.apply(Primitive::subtract, {all, before}), most});
}

QuantizationScheme scheme_of(const Call& call) {
  QuantizationScheme scheme{call.type("type"), call.block("block")};
  const auto check = [&](std::string_view parameter) {
    try {
      quantization::check_scheme(scheme, "quantize");
    } catch (const Error& error) {
      call.fail(call[parameter], "{}", error.what());
    }
  };
  if (row_of(scheme.type).is_integer() && !format_of(scheme.type).is_signed)
    call.fail(call["type"], "codes of type {} cannot be negative; use a signed type", name_of(scheme.type));
  check("type");
  scheme.scale_type = call.type("scale_type");
  check("scale_type");
  scheme.power_of_two = call.flag("power_of_two") || scheme.scale_type == DataType::ue8m0;
  return scheme;
}

}  // namespace

Values reduce(const Call& call, Reduction reduction) { return {reduced_as(call, call.value("x"), reduction)}; }

Values mean(const Call& call) {
  const ValueBuilder builder = call.builder();
  const Value x = call.value("x"), sum = reduced_as(call, x, Reduction::sum);
  const Reduce reduced = std::get<Reduce>(builder.graph().node(sum.node));
  const Shape shape = builder.graph().shape(reduced.operand);
  if (call.scope().confines().has_groups_of_rows && reduced.block.rows != 1 && x.rows.is_full())
    call.fail(call["x"],
              "a mean down columns needs the number of rows, which differs from group to group; take the sum, and "
              "divide it by an input with a count for each group");
  const Value rows = count_along(builder, Axis::row, shape.rows, reduced.block.rows);
  const Value columns = count_along(builder, Axis::column, shape.columns, reduced.block.columns);
  Value count = builder.number(rows) == 1 ? columns : rows;
  if (builder.number(rows) != 1 && builder.number(columns) != 1)
    count = builder.apply(Primitive::multiply, {rows, columns});
  Value result = builder.apply(Primitive::divide, {sum, count});
  result.is_reduction = true;
  return {result};
}

Values spread(const Call& call) {
  const ValueBuilder builder = call.builder();
  const Value x = call.value("x");
  const Shape own = builder.shape(x);
  Shape target = call.shape("like");
  Block block = call.block("block");
  for (const Axis axis : both_axes) {
    std::int64_t& side = along(block, axis);
    const std::int64_t blocks = side == Block::whole ? 1 : divide_up(along(target, axis), side);
    if (along(own, axis) == blocks) continue;
    if (along(own, axis) != 1)
      call.fail(call["x"], "this has {} {}, but 'like' has {} blocks of them; pass one value for each block",
                along(own, axis), axis == Axis::row ? "rows" : "columns", blocks);
    if (side == 1) {
      along(target, axis) = 1;
    } else {
      side = Block::whole;
    }
  }
  return {builder.spread(x, block, target)};
}

Values quantize(const Call& call) {
  const ValueBuilder builder = call.builder();
  GraphBuilder& graph = builder.graph();
  const Value x = call.real_value("x");
  const QuantizationScheme scheme = scheme_of(call);
  const Block block = scheme.block;

  const NodeId largest = builder.reduce(Reduction::amax, x, block, true).node;
  const NodeId scale = graph.add(Scale{largest, scheme.type, scheme.scale_type, scheme.power_of_two});
  const bool broadcasts = !is_partial(block.rows) && !is_partial(block.columns);
  const NodeId divisor = broadcasts ? scale : graph.add(Spread{scale, block, builder.shape(x)});
  const NodeId codes = graph.apply(Primitive::unscale, {x.node, divisor});
  return {{.node = codes, .type = scheme.type, .role = Value::Role::codes, .scale_block = block},
          {.node = scale, .type = scheme.scale_type, .role = Value::Role::scales}};
}

}  // namespace stiletto::epilogue::forms
