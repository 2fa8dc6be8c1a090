// Functions that work element by element, but take something other than values.
#include "epilogue/call.h"
#include "epilogue/forms.h"
#include "numeric/types.h"

namespace stiletto::epilogue::forms {
namespace {

Value draws(const Call& call, Shape shape) {
  const auto origin = [](std::int64_t length) {
    return AxisOrigin{length == 1 ? AxisOrigin::Kind::single : AxisOrigin::Kind::full};
  };
  return {call.builder().graph().add(call.random("seed", shape)), origin(shape.rows), origin(shape.columns)};
}

bool is_comparison(const Node& node) {
  const auto* apply = std::get_if<Apply>(&node);
  return apply != nullptr && (apply->primitive == Primitive::less || apply->primitive == Primitive::less_equal ||
                              apply->primitive == Primitive::equal);
}

}  // namespace

Values cast(const Call& call, DataType type) {
  GraphBuilder& graph = call.builder().graph();
  Value x = is_complex(type) ? call.value("x") : call.real_value("x");
  x.type = type;
  const NodeId operand = is_complex(type) ? pairs_of(graph, x.parts()) : x.node;
  const DataType part_type = row_of(type).part_type;
  Cast node{part_type, {operand}, call.has("rounding") ? call.rounding("rounding") : default_rounding(type)};
  if (node.rounding == Rounding::stochastic) {
    const Shape shape = graph.shape(operand);
    Random random = call.has("seed") ? call.random("seed", shape) : Random{0, {}, shape};
    random.seed += rounding_seed_offset;
    node.operands.push_back(graph.add(random));
  } else if (call.has("seed")) {
    call.fail(call["seed"], "only stochastic rounding takes a seed; add rounding=stochastic, or leave the seed out");
  }
  // The graph's own type holds every value. A choice between equals changes none, and yet uses a seed that is an input.
  NodeId result = operand;
  if (part_type != graph.precision() && part_type != DataType::f64)
    result = graph.add(node);
  else if (call.has("seed") && call.random("seed", {}).seed_input)
    result = graph.apply(Primitive::where, {node.operands.back(), operand, operand});
  return {x.with(is_complex(type) ? parts_of(graph, result) : Complex{result})};
}

Values mask(const Call& call) {
  const ValueBuilder builder = call.builder();
  Value x = call.real_value("x");
  if (!is_comparison(builder.graph().node(x.node)))
    x = builder.apply(Primitive::where, {x, builder.constant(1), builder.constant(0)});
  x.type = DataType::b1;
  return {x};
}

Values optional(const Call& call) {
  const Expression& name = call["input"];
  if (!call.scope().is_free_name(name)) call.fail(name, "only an input can be optional; write its name here");
  const double number = default_number(call.scope().source(), call["default"]);
  const Value fallback = call.scope().builder_at(call["default"].start).literal(number);
  if (!call.scope().input_named(name)) return {fallback};
  const Value input = call.value("input");
  if (input.imaginary && number != 0)
    call.fail(call["default"], "'{}' is complex, and the default would stand for both of its parts; make it 0",
              name.start);
  return {input};
}

Values uniform(const Call& call) { return {draws(call, call.shape("like"))}; }

Values dropout(const Call& call) {
  const ValueBuilder builder = call.builder();
  const Value x = call.value("x"), p = call.real_value("p"), one = builder.constant(1);
  if (const std::optional<double> number = builder.number(p); number && (*number < 0 || *number > 1))
    call.fail(call["p"], "p is {}, but it is the chance of dropping an element; make it from 0 to 1", *number);
  const Value is_dropped = builder.apply(Primitive::less, {draws(call, builder.shape(x)), p});
  const Value gain = builder.apply(Primitive::divide, {one, builder.apply(Primitive::subtract, {one, p})});
  const Value kept = builder.apply(Primitive::multiply, {x, gain});
  return {builder.apply(Primitive::where, {is_dropped, builder.constant(0), kept})};
}

}  // namespace stiletto::epilogue::forms
