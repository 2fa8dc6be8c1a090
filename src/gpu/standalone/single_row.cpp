#include "gpu/standalone/single_row.h"

#include <vector>

#include "epilogue/rows.h"

namespace stiletto::gpu::standalone {

epilogue::Graph with_second_row(const epilogue::Graph& graph) {
  using namespace epilogue;
  const std::vector<bool> grows = has_rows(graph, 1);
  Graph taller = graph;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!grows[id]) continue;
    taller.shapes[id].rows = 2;
    std::visit(Match{[&](const Load& load) { taller.inputs[load.input].rows = 2; },
                     [&](const Lookup& lookup) { taller.inputs[lookup.index].rows = 2; },
                     [](Index& index) { index.count = 2; }, [](Spread& spread) { spread.shape.rows = 2; },
                     [](const auto& /*follows its operands*/) {}},
               taller.nodes[id]);
  }
  return taller;
}

}  // namespace stiletto::gpu::standalone
