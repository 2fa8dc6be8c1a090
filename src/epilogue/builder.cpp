#include "epilogue/builder.h"

#include <cmath>
#include <functional>
#include <span>
#include <utility>

namespace stiletto::epilogue {
namespace {

std::span<NodeId> operands_of(Node& node) {
  using Operands = std::span<NodeId>;
  return std::visit(Match{[](Accumulator&) { return Operands(); }, [](Load&) { return Operands(); },
                          [](Constant&) { return Operands(); }, [](Apply& apply) { return Operands(apply.operands); },
                          [](Cast& cast) { return Operands(&cast.operand, 1); }},
                    node);
}

}  // namespace

std::size_t GraphBuilder::NodeHash::operator()(const Node& node) const {
  std::size_t hash = node.index();
  const auto mix = [&](auto part) { hash = (hash * 1000003) ^ std::hash<decltype(part)>()(part); };
  std::visit(Match{[](const Accumulator&) {}, [&](const Load& load) { mix(load.input); },
                   [&](const Constant& constant) { mix(constant.value); },
                   [&](const Apply& apply) {
                     mix(apply.primitive);
                     for (const NodeId operand : apply.operands) mix(operand);
                   },
                   [&](const Cast& cast) { mix(cast.operand); }},
             node);
  return hash;
}

NodeId GraphBuilder::intern(const Node& node) {
  const auto [entry, is_new] = ids_.try_emplace(node, node_count());
  if (is_new) nodes_.push_back(node);
  return entry->second;
}

int GraphBuilder::declare(EpilogueInput input) {
  inputs_.push_back(std::move(input));
  return static_cast<int>(inputs_.size()) - 1;
}

NodeId GraphBuilder::accumulator() { return intern(Accumulator{}); }

NodeId GraphBuilder::load(int input) { return intern(Load{input}); }

NodeId GraphBuilder::constant(double value) {
  // As a constant -0 would compare equal to 0, and be merged with it.
  if (value == 0 && std::signbit(value)) return intern(Apply{Primitive::negate, {intern(Constant{0})}});
  return intern(Constant{value});
}

NodeId GraphBuilder::apply(Primitive primitive, std::vector<NodeId> operands) {
  if (primitive == Primitive::negate)
    if (const auto* number = std::get_if<Constant>(&node(operands.front()))) return constant(-number->value);
  return intern(Apply{primitive, std::move(operands)});
}

NodeId GraphBuilder::cast(DataType type, NodeId operand) {
  return type == DataType::f32 ? operand : intern(Cast{type, operand});  // Values are F32 already.
}

std::vector<Output> GraphBuilder::insert(const Graph& graph, NodeId replacement) {
  const int first_input = static_cast<int>(inputs_.size());
  inputs_.insert(inputs_.end(), graph.inputs.begin(), graph.inputs.end());
  std::vector<NodeId> new_ids;
  for (Node copy : graph.nodes) {
    for (NodeId& operand : operands_of(copy)) operand = new_ids[operand];
    if (auto* loaded = std::get_if<Load>(&copy)) loaded->input += first_input;
    new_ids.push_back(std::holds_alternative<Accumulator>(copy) ? replacement : intern(copy));
  }
  std::vector<Output> outputs = graph.outputs;
  for (Output& output : outputs) output.node = new_ids[output.node];
  return outputs;
}

Graph GraphBuilder::finish(std::vector<Output> outputs) const {
  std::vector<Node> nodes = nodes_;
  std::vector<bool> node_needed(nodes.size()), input_needed(inputs_.size());
  for (Output& output : outputs) {
    // The store does that very rounding.
    const auto* last = std::get_if<Cast>(&nodes[output.node]);
    if (last != nullptr && last->type == output.type) output.node = last->operand;
    node_needed[output.node] = true;
  }
  for (NodeId id = node_count() - 1; id >= 0; --id) {
    if (!node_needed[id]) continue;
    for (const NodeId operand : operands_of(nodes[id])) node_needed[operand] = true;
    if (const auto* loaded = std::get_if<Load>(&nodes[id])) input_needed[loaded->input] = true;
  }

  Graph graph;
  std::vector<int> new_inputs(inputs_.size());
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    new_inputs[input] = static_cast<int>(graph.inputs.size());
    if (input_needed[input]) graph.inputs.push_back(inputs_[input]);
  }
  std::vector<NodeId> new_ids(nodes.size());
  for (NodeId id = 0; id < node_count(); ++id) {
    if (!node_needed[id]) continue;
    for (NodeId& operand : operands_of(nodes[id])) operand = new_ids[operand];
    if (auto* loaded = std::get_if<Load>(&nodes[id])) loaded->input = new_inputs[loaded->input];
    new_ids[id] = static_cast<NodeId>(graph.nodes.size());
    graph.nodes.push_back(std::move(nodes[id]));
  }
  for (Output& output : outputs) output.node = new_ids[output.node];
  graph.outputs = std::move(outputs);
  return graph;
}

}  // namespace stiletto::epilogue
