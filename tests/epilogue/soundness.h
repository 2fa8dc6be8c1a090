// What engines may assume of a parsed graph. The tests and the fuzzer both check it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "epilogue/graph.h"
#include "epilogue/limits.h"

namespace stiletto::epilogue {

// Whether a node of the shape `own` reads only what its operands have.
struct OperandsFit {
  const Graph& graph;
  Shape own;

  static bool reaches(std::int64_t from, std::int64_t to) { return from == to || from == 1; }
  static bool counts(std::int64_t blocks, std::int64_t length, std::int64_t side) {
    return side > 0 && blocks == (side == Block::whole ? 1 : (length + side - 1) / side);
  }
  bool broadcast(const std::vector<NodeId>& operands) const {
    return std::ranges::all_of(operands, [&](NodeId id) {
      return reaches(graph.shapes[id].rows, own.rows) && reaches(graph.shapes[id].columns, own.columns);
    });
  }

  bool operator()(const Constant& constant) const { return !std::isnan(constant.value); }
  bool operator()(const Load& load) const { return graph.inputs.at(load.input).shape != InputShape::table; }
  bool operator()(const Apply& apply) const {
    return std::ssize(apply.operands) == info_of(apply.primitive).arity && broadcast(apply.operands);
  }
  bool operator()(const Cast& cast) const {
    return cast.operands.size() == (cast.rounding == Rounding::stochastic ? 2U : 1U) && broadcast(cast.operands);
  }
  bool operator()(const Take& take) const {
    const std::int64_t width = graph.shapes[take.operand].columns;
    return take.run > 0 && take.first >= 0 && take.count % take.run == 0 && width > 1 &&
           (take.count == 0 || take.source(take.count - 1) < width);
  }
  bool operator()(const Join& join) const {
    if (join.runs[0] <= 0 || join.runs[1] <= 0) return false;
    const std::int64_t period = join.runs[0] + join.runs[1];
    return join.count % period == 0 && std::ranges::all_of(std::array{0, 1}, [&](int side) {
             const Shape part = graph.shapes[join.operands[side]];
             return part.columns == join.count / period * join.runs[side] && reaches(part.rows, own.rows);
           });
  }
  bool operator()(const Spread& spread) const {
    const Shape blocks = graph.shapes[spread.operand];
    return counts(blocks.rows, own.rows, spread.block.rows) &&
           counts(blocks.columns, own.columns, spread.block.columns);
  }
  bool operator()(const auto& /*other*/) const { return true; }
};

// Empty if the graph is sound.
inline std::string flaw_of(const Graph& graph) {
  if (graph.outputs.empty() || graph.outputs.size() > max_outputs || graph.nodes.size() > max_nodes)
    return "it is beyond a limit";
  std::vector<bool> needed(graph.nodes.size());
  for (const Output& output : graph.outputs) needed.at(output.node) = true;
  for (NodeId id = static_cast<NodeId>(graph.nodes.size()) - 1; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    const std::string name = "node " + std::to_string(id);
    if (!needed[id] || std::ranges::count(graph.nodes, node) != 1) return name + " is not needed";
    for (const NodeId operand : operands_of(node)) {
      if (operand >= id) return name + " comes before its operand";
      needed.at(operand) = true;
    }
    if (!std::visit(OperandsFit{graph, graph.shapes.at(id)}, node)) return name + " does not fit its operands";
  }
  return "";
}

// Inputs of every kind for texts that are made up. One that is not used is a fault, so only those mentioned are given.
inline std::vector<EpilogueInput> inputs_mentioned_in(const std::string& text) {
  std::vector<EpilogueInput> inputs = {{"bias", DataType::bf16, InputShape::per_column},
                                       {"residual", DataType::f16, InputShape::full},
                                       {"weight", DataType::s4, InputShape::per_row},
                                       {"gain", DataType::f32, InputShape::value},
                                       {"step", DataType::u64, InputShape::scalar},
                                       {"position", DataType::s32, InputShape::per_row},
                                       {"cosines", DataType::f32, InputShape::table, Layout::row_major, 9, 4}};
  std::erase_if(inputs, [&](const EpilogueInput& input) { return text.find(input.name) == std::string::npos; });
  return inputs;
}

}  // namespace stiletto::epilogue
