#include "epilogue/builder.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "epilogue/lexer.h"
#include "runtime/integers.cuh"

namespace stiletto::epilogue {
namespace {

std::int64_t count_of_blocks(std::int64_t length, std::int64_t block) {
  return block == Block::whole ? 1 : divide_up(length, block);
}

std::optional<double> folded(Primitive primitive, double left, double right) {
  double result = 0;
  switch (primitive) {
    case Primitive::add: result = left + right; break;
    case Primitive::subtract: result = left - right; break;
    case Primitive::multiply: result = left * right; break;
    case Primitive::divide:
      if (right == 0) return {};
      result = left / right;
      break;
    default: return {};
  }
  return fits_f32(result) ? std::optional(result) : std::nullopt;
}

}  // namespace

std::size_t GraphBuilder::NodeHash::operator()(const Node& node) const {
  std::size_t hash = node.index();
  const auto mix = [&](auto part) { hash = (hash * 1000003) ^ std::hash<decltype(part)>()(part); };
  for (const NodeId operand : operands_of(node)) mix(operand);
  std::visit(Match{[&](const Load& load) { mix(load.input); }, [&](const Constant& constant) { mix(constant.value); },
                   [&](const Apply& apply) { mix(apply.primitive); }, [](const auto& /*rare*/) {}},
             node);
  return hash;
}

Shape GraphBuilder::shape_of(const Node& node) const {
  Shape common;
  for (const NodeId operand : operands_of(node)) {
    if (shapes_[operand].rows != 1) common.rows = shapes_[operand].rows;
    if (shapes_[operand].columns != 1) common.columns = shapes_[operand].columns;
  }
  return std::visit(
      Match{[&](const Load& load) { return Shape{inputs_[load.input].rows, inputs_[load.input].columns}; },
            [&](const Lookup& lookup) { return Shape{inputs_[lookup.index].rows, inputs_[lookup.table].columns}; },
            [](const Index& index) { return index.axis == Axis::row ? Shape{index.count, 1} : Shape{1, index.count}; },
            [&](const Reduce& reduce) {
              return Shape{count_of_blocks(common.rows, reduce.block.rows),
                           count_of_blocks(common.columns, reduce.block.columns)};
            },
            [&](const auto& other) {
              if constexpr (requires { other.shape; })
                return other.shape;
              else if constexpr (requires { other.count; })
                return Shape{common.rows, other.count};
              else
                return common;
            }},
      node);
}

NodeId GraphBuilder::add(const Node& node) {
  const auto [entry, is_new] = ids_.try_emplace(node, node_count());
  if (is_new) {
    shapes_.push_back(shape_of(node));
    nodes_.push_back(node);
  }
  return entry->second;
}

NodeId GraphBuilder::add_or_cancel(const Node& node) {
  const auto side_taken = [&](const Node& candidate) {
    const auto* take = std::get_if<Take>(&candidate);
    return take != nullptr && takes_from_pairs(*take, shapes_[take->operand]) ? take : nullptr;
  };
  if (const Take* side = side_taken(node)) {
    const auto* join = std::get_if<Join>(&nodes_[side->operand]);
    if (join != nullptr && joins_pairs(*join) && shapes_[join->operands[side->first]] == shape_of(node))
      return join->operands[side->first];
  } else if (const auto* join = std::get_if<Join>(&node); join != nullptr && joins_pairs(*join)) {
    const Take *even = side_taken(nodes_[join->operands[0]]), *odd = side_taken(nodes_[join->operands[1]]);
    if (even != nullptr && odd != nullptr && even->operand == odd->operand && even->first < odd->first)
      return even->operand;
  }
  return add(node);
}

int GraphBuilder::declare(EpilogueInput input) {
  inputs_.push_back(std::move(input));
  return static_cast<int>(inputs_.size()) - 1;
}

NodeId GraphBuilder::constant(double value) {
  // As a constant -0 would compare equal to 0, and be merged with it.
  if (value == 0 && std::signbit(value)) return add(Apply{Primitive::negate, {add(Constant{0})}});
  return add(Constant{value});
}

// Arithmetic on constants is done here, as Python would do it.
NodeId GraphBuilder::apply(Primitive primitive, std::vector<NodeId> operands) {
  const auto *left = std::get_if<Constant>(&node(operands.front())),
             *right = std::get_if<Constant>(&node(operands.back()));
  if (left != nullptr && right != nullptr) {
    if (primitive == Primitive::negate) return constant(-left->value);
    if (const std::optional<double> result = folded(primitive, left->value, right->value)) return constant(*result);
  }
  return add(Apply{primitive, std::move(operands)});
}

NodeId GraphBuilder::cast(DataType type, NodeId operand) {
  return type == precision_ || type == DataType::f64 ? operand : add(Cast{type, {operand}});
}

std::vector<Output> GraphBuilder::insert(const Graph& graph, NodeId replacement) {
  precision_ = graph.precision;
  const int first_input = static_cast<int>(inputs_.size());
  inputs_.insert(inputs_.end(), graph.inputs.begin(), graph.inputs.end());
  std::vector<NodeId> new_ids;
  for (Node copy : graph.nodes) {
    for (NodeId& operand : operands_of(copy)) operand = new_ids[operand];
    for (int* input : inputs_of(copy)) *input += first_input;
    // Cancelling anywhere else could leave an input of `graph` unused.
    const bool may_cancel = std::ranges::count(operands_of(copy), replacement) > 0;
    new_ids.push_back(std::holds_alternative<Accumulator>(copy) ? replacement
                      : may_cancel                              ? add_or_cancel(copy)
                                                                : add(copy));
  }
  std::vector<Output> outputs = graph.outputs;
  for (Output& output : outputs) output.node = new_ids[output.node];
  return outputs;
}

Graph GraphBuilder::finish(std::vector<Output> outputs, std::vector<int>* kept_inputs) const {
  std::vector<Node> nodes = nodes_;
  std::vector<bool> node_needed(nodes.size()), input_needed(inputs_.size());
  for (Output& output : outputs) {
    // The store does that very rounding.
    const auto* last = std::get_if<Cast>(&nodes[output.node]);
    if (last != nullptr && last->type == output.type && last->rounding == Rounding::nearest_even &&
        last->type != DataType::ue8m0)
      output.node = last->operands.front();
    node_needed[output.node] = true;
  }
  for (NodeId id = node_count() - 1; id >= 0; --id) {
    if (!node_needed[id]) continue;
    for (const NodeId operand : operands_of(nodes[id])) node_needed[operand] = true;
    for (const int* input : inputs_of(nodes[id])) input_needed[*input] = true;
  }

  Graph graph{.precision = precision_};
  std::vector<int> new_inputs(inputs_.size());
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    new_inputs[input] = static_cast<int>(graph.inputs.size());
    if (!input_needed[input]) continue;
    graph.inputs.push_back(inputs_[input]);
    if (kept_inputs != nullptr) kept_inputs->push_back(input);
  }
  std::vector<NodeId> new_ids(nodes.size());
  for (NodeId id = 0; id < node_count(); ++id) {
    if (!node_needed[id]) continue;
    for (NodeId& operand : operands_of(nodes[id])) operand = new_ids[operand];
    for (int* input : inputs_of(nodes[id])) *input = new_inputs[*input];
    new_ids[id] = static_cast<NodeId>(graph.nodes.size());
    graph.nodes.push_back(std::move(nodes[id]));
    graph.shapes.push_back(shapes_[id]);
  }
  for (Output& output : outputs) output.node = new_ids[output.node];
  graph.outputs = std::move(outputs);
  return graph;
}

bool takes_from_pairs(const Take& take, Shape operand) {
  return take.run == 1 && take.first < 2 && 2 * take.count == operand.columns && (take.stride == 2 || take.count == 1);
}

bool joins_pairs(const Join& join) { return join.runs[0] == 1 && join.runs[1] == 1; }

}  // namespace stiletto::epilogue
