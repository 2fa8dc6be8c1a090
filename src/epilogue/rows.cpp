#include "epilogue/rows.h"

#include <algorithm>

namespace stiletto::epilogue {

std::vector<bool> has_rows(const Graph& graph, std::int64_t m) {
  std::vector<bool> flags;
  for (const Node& node : graph.nodes) {
    const bool inherits = std::ranges::any_of(operands_of(node), [&](NodeId operand) { return flags[operand]; });
    const bool by_origin =
        std::visit(Match{[](const Accumulator&) { return true; }, [](const Lookup&) { return true; },
                         [&](const Load& load) {
                           const InputShape shape = graph.inputs[load.input].shape;
                           return shape == InputShape::per_row || shape == InputShape::full;
                         },
                         [](const Index& index) { return index.axis == Axis::row; },
                         [&](const Reduce& reduce) { return inherits && reduce.block.rows != Block::whole; },
                         [&](const Spread& spread) { return inherits || spread.block.rows != 1; },
                         [&](const auto& /*other*/) { return inherits; }},
                   node);
    flags.push_back(graph.shapes[flags.size()].rows == m && (m != 1 || by_origin));
  }
  return flags;
}

}  // namespace stiletto::epilogue
