#include "gpu/node_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cstdint>

#include "epilogue/builder.h"
#include "numeric/types.h"

namespace stiletto::gpu {
namespace {

using namespace epilogue;

std::string bits_of_float(double value) {
  return fmt::format("{:#x}", std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

// The special function unit serves a warp in eight cycles, which it shares with half as many other instructions.
double instructions_of(Primitive primitive) {
  switch (primitive) {
    case Primitive::negate:
    case Primitive::abs: return 0;
    case Primitive::unscale: return 3;
    case Primitive::divide:
    case Primitive::sqrt:
    case Primitive::rsqrt:
    case Primitive::exp: return 8;
    case Primitive::sigmoid: return 11;
    case Primitive::tanh:
    case Primitive::log: return 20;
    case Primitive::erfc: return 45;
    default: return 1;
  }
}

}  // namespace

std::string format_name(DataType type) { return fmt::format("formats::{}", identifier_of(type)); }

std::string_view scope_of(DataType precision) { return precision == DataType::f64 ? "in_f64::" : ""; }

std::string node_expression(const Node& node, std::span<const std::string> operands, DataType precision) {
  const std::string_view scope = scope_of(precision);
  if (const auto* apply = std::get_if<Apply>(&node))
    return fmt::format("{}primitive::{}({})", scope, info_of(apply->primitive).name, fmt::join(operands, ", "));
  if (const auto* cast = std::get_if<Cast>(&node))
    return fmt::format("{}primitive::cast<{}, Mode::{}>({})", scope, format_name(cast->type), name_of(cast->rounding),
                       fmt::join(operands, ", "));
  if (const auto* scale = std::get_if<Scale>(&node))
    return fmt::format("{}primitive::scale<{}, {}, {}>({})", scope, format_name(scale->code_type),
                       format_name(scale->scale_type), scale->power_of_two, operands.front());
  const double value = std::get<Constant>(node).value;
  if (precision == DataType::f32) return fmt::format("__uint_as_float({})", bits_of_float(value));
  return fmt::format("__longlong_as_double(i64({:#x}ULL))", std::bit_cast<std::uint64_t>(value));
}

std::string reduction_type(Reduction reduction, DataType precision) {
  const ReductionInfo& info = info_of(reduction);
  return fmt::format("Reduction<{}primitive::{}, {}, {}>", scope_of(precision), info_of(info.combine).name,
                     bits_of_float(info.identity), info.of_magnitudes);
}

double instructions_of(const Node& node) {
  if (const auto* apply = std::get_if<Apply>(&node)) return instructions_of(apply->primitive);
  if (const auto* cast = std::get_if<Cast>(&node))
    return cast->rounding == Rounding::nearest_even || cast->type == DataType::bf16 ? 4 : 60;
  if (std::holds_alternative<Random>(node)) return 14;
  return std::holds_alternative<Scale>(node) ? 20 : 0;
}

Graph with_multiply_adds(const Graph& graph) {
  GraphBuilder builder(graph.precision);
  for (const EpilogueInput& input : graph.inputs) builder.declare(input);
  const auto fuse = [&](Apply& sum) {
    for (const int side : {0, 1}) {
      const auto* term = std::get_if<Apply>(&builder.node(sum.operands[side]));
      if (term == nullptr || term->primitive != Primitive::multiply) continue;
      sum = {Primitive::multiply_add, {term->operands[0], term->operands[1], sum.operands[1 - side]}};
      return;
    }
  };
  std::vector<NodeId> new_ids;
  for (Node node : graph.nodes) {
    for (NodeId& operand : operands_of(node)) operand = new_ids[operand];
    if (auto* apply = std::get_if<Apply>(&node); apply != nullptr && apply->primitive == Primitive::add) fuse(*apply);
    new_ids.push_back(builder.add(node));
  }
  std::vector<Output> outputs = graph.outputs;
  for (Output& output : outputs) output.node = new_ids[output.node];
  return builder.finish(std::move(outputs));
}

}  // namespace stiletto::gpu
