#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "epilogue/graph.h"

namespace stiletto::epilogue {

// Makes graphs that keep Graph's invariants: asking twice for a node gives the same one, and `finish` leaves out what
// no output needs. It works out shapes, and leaves it to its callers to see that they fit.
class GraphBuilder {
 public:
  explicit GraphBuilder(DataType precision = DataType::f32) : precision_(precision) {}

  // Returns the number to pass to `load`. The input's rows and columns are filled in.
  int declare(EpilogueInput input);

  NodeId add(const Node& node);
  // The same, except that cutting pairs apart and joining them undo each other.
  NodeId add_or_cancel(const Node& node);
  NodeId accumulator(Shape shape) { return add(Accumulator{shape}); }
  NodeId load(int input) { return add(Load{input}); }
  NodeId constant(double value);
  NodeId apply(Primitive primitive, std::vector<NodeId> operands);
  NodeId cast(DataType type, NodeId operand);

  // Adds the inputs and nodes of `graph`, with `replacement` in place of its accumulator, and returns its outputs.
  // The builder takes on that graph's precision.
  std::vector<Output> insert(const Graph& graph, NodeId replacement);

  const Node& node(NodeId id) const { return nodes_[id]; }
  const Shape& shape(NodeId id) const { return shapes_[id]; }
  DataType precision() const { return precision_; }
  int node_count() const { return static_cast<int>(nodes_.size()); }

  // Nodes and inputs keep their order. `kept_inputs` receives what `declare` returned for each of the graph's inputs.
  Graph finish(std::vector<Output> outputs, std::vector<int>* kept_inputs = nullptr) const;

 private:
  struct NodeHash {
    std::size_t operator()(const Node& node) const;
  };

  Shape shape_of(const Node& node) const;

  DataType precision_;
  std::vector<EpilogueInput> inputs_;
  std::vector<Node> nodes_;
  std::vector<Shape> shapes_;
  std::unordered_map<Node, NodeId, NodeHash> ids_;
};

// Whether this takes one column of each pair that its operand has; or makes pairs of one column from each operand.
bool takes_from_pairs(const Take& take, Shape operand);
bool joins_pairs(const Join& join);

}  // namespace stiletto::epilogue
