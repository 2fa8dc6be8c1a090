// An epilogue as a graph. Nodes stand in an order in which they can be evaluated, and each names its operands by
// position. Values are F32. Functions such as gelu are written out in primitives, so an engine needs only those.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "epilogue/primitives.h"
#include "stiletto/problem.h"

namespace stiletto::epilogue {

using NodeId = int;

// In a graph parsed from text, `acc`. In a contraction's graph, the bare sum over K.
struct Accumulator {
  bool operator==(const Accumulator&) const = default;
};

struct Load {
  int input;  // A position in Graph::inputs.
  bool operator==(const Load&) const = default;
};

struct Constant {
  double value;  // Finite or infinite, never NaN. Engines round it to F32.
  bool operator==(const Constant&) const = default;
};

struct Apply {
  Primitive primitive;
  std::vector<NodeId> operands;
  bool operator==(const Apply&) const = default;
};

// Rounds to `type`, and widens again.
struct Cast {
  DataType type;
  NodeId operand;
  bool operator==(const Cast&) const = default;
};

using Node = std::variant<Accumulator, Load, Constant, Apply, Cast>;

// A node's value, rounded once to `type` and stored.
struct Output {
  NodeId node;
  DataType type;
  bool operator==(const Output&) const = default;
};

// No two nodes are equal, and every node and input is needed by an output.
struct Graph {
  std::vector<EpilogueInput> inputs;
  std::vector<Node> nodes;
  std::vector<Output> outputs;  // The first is D.
  bool operator==(const Graph&) const = default;
};

// Lets std::visit take one lambda per kind of node, so that a new kind fails to compile wherever it is not handled.
template <class... Cases>
struct Match : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Match(Cases...) -> Match<Cases...>;

}  // namespace stiletto::epilogue
