#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "epilogue/graph.h"

namespace stiletto::epilogue {

// Makes graphs that keep Graph's invariants: asking twice for a node gives the same one, and `finish` leaves out what
// no output needs.
class GraphBuilder {
 public:
  // Returns the number to pass to `load`.
  int declare(EpilogueInput input);

  NodeId accumulator();
  NodeId load(int input);
  NodeId constant(double value);
  NodeId apply(Primitive primitive, std::vector<NodeId> operands);
  NodeId cast(DataType type, NodeId operand);

  // Adds the inputs and nodes of `graph`, with `replacement` in place of its accumulator, and returns its outputs.
  std::vector<Output> insert(const Graph& graph, NodeId replacement);

  const Node& node(NodeId id) const { return nodes_[id]; }
  int node_count() const { return static_cast<int>(nodes_.size()); }

  // Nodes and inputs keep their order.
  Graph finish(std::vector<Output> outputs) const;

 private:
  struct NodeHash {
    std::size_t operator()(const Node& node) const;
  };

  NodeId intern(const Node& node);

  std::vector<EpilogueInput> inputs_;
  std::vector<Node> nodes_;
  std::unordered_map<Node, NodeId, NodeHash> ids_;
};

}  // namespace stiletto::epilogue
