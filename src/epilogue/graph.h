// An epilogue as a graph. Nodes stand in an order in which they can be evaluated, and each names its operands by
// position. A node's value is a real matrix for each entry of the batch. An axis of length 1 broadcasts, as in NumPy.
// Functions such as gelu, halves and quantize are written out in these nodes, so an engine needs only them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "epilogue/primitives.h"
#include "epilogue/reductions.h"
#include "stiletto/problem.h"
#include "stiletto/rounding.h"

namespace stiletto::epilogue {

using NodeId = int;

struct Shape {
  std::int64_t rows = 1, columns = 1;
  bool operator==(const Shape&) const = default;
};

enum class Axis { row, column };

// In a graph parsed from text, `acc`. In a contraction's graph, the bare sum over K.
struct Accumulator {
  Shape shape;
  bool operator==(const Accumulator&) const = default;
};

// An input of any real type, rounded to the graph's precision. A complex input is declared with the type of its parts
// and twice its columns, of which the even ones are the real parts; so are the accumulator and a complex output.
struct Load {
  int input;  // A position in Graph::inputs.
  bool operator==(const Load&) const = default;
};

// Row i is the row of the input `table` that the integer input `index` names in its row i; NaN if there is no such row.
struct Lookup {
  int table, index;
  bool operator==(const Lookup&) const = default;
};

struct Constant {
  double value;  // Finite or infinite, never NaN. Engines round it to the graph's precision.
  bool operator==(const Constant&) const = default;
};

// Each element's row, as a column of `count`; or its column, as a row.
struct Index {
  Axis axis;
  std::int64_t count;
  bool operator==(const Index&) const = default;
};

// The numbers in [0, 1) of epilogue/draws.cuh. Their seed is `seed` plus, modulo 2^64, the whole number in an input
// that is passed by value or is one integer in memory.
struct Random {
  std::uint64_t seed;
  std::optional<int> seed_input;
  Shape shape;
  bool operator==(const Random&) const = default;
};

struct Apply {
  Primitive primitive;
  std::vector<NodeId> operands;
  bool operator==(const Apply&) const = default;
};

// Rounds the first operand to a real type as `convert` does, and widens again. Stochastic rounding takes its draw from
// a second operand in [0, 1), times 2^32.
struct Cast {
  DataType type;
  std::vector<NodeId> operands;
  Rounding rounding = Rounding::nearest_even;
  bool operator==(const Cast&) const = default;
};

// `count` columns of the operand, in runs of `run` neighbours that start `stride` apart. A cut is one run, one side of
// `pairs` has runs of 1 that are 2 apart, and a stride of 0 repeats the same columns.
struct Take {
  NodeId operand;
  std::int64_t first, run, stride, count;

  constexpr std::int64_t source(std::int64_t column) const { return first + column / run * stride + column % run; }
  bool operator==(const Take&) const = default;
};

// Runs of columns from the two operands in turn: so many of the first, then so many of the second, until the result
// has `count`. With one run of each it is their concatenation.
struct Join {
  std::array<NodeId, 2> operands;
  std::array<std::int64_t, 2> runs;
  std::int64_t count;
  bool operator==(const Join&) const = default;
};

// One value for each block of the operand, of which the last may be partial. An axis of Block::whole leaves exactly
// one, even of no elements.
struct Reduce {
  Reduction reduction;
  NodeId operand;
  Block block;
  bool operator==(const Reduce&) const = default;
};

// The way back: element (i, j) is the operand's (i / block.rows, j / block.columns).
struct Spread {
  NodeId operand;
  Block block;
  Shape shape;
  bool operator==(const Spread&) const = default;
};

// The scale that `quantize` gives a block whose largest magnitude is the operand: quantize/scaling.cuh's choice.
struct Scale {
  NodeId operand;
  DataType code_type, scale_type;
  bool power_of_two;
  bool operator==(const Scale&) const = default;
};

using Node =
    std::variant<Accumulator, Load, Lookup, Constant, Index, Random, Apply, Cast, Take, Join, Reduce, Spread, Scale>;

// A node's value, rounded once to `type` as `convert` does by default, and stored. It has the node's shape.
struct Output {
  NodeId node;
  DataType type;
  // The rest is for callers, and means nothing to an engine.
  bool has_row_axis = true, has_column_axis = true;  // A reduction takes its axis away, as in NumPy.
  std::optional<Block> scale_block = {};             // Set for the codes of `quantize`, whose scales come next.
  bool is_complex = false;
  bool operator==(const Output&) const = default;
};

// No two nodes are equal, and every node and input is needed by an output.
struct Graph {
  std::vector<EpilogueInput> inputs;  // Their `rows` and `columns` are filled in, with 1 for an axis that they lack.
  std::vector<Node> nodes;
  std::vector<Shape> shapes;    // One for each node.
  std::vector<Output> outputs;  // The first is D.
  // Of all values: F32, or F64 where the sums are F64, or are integers that must stay exact.
  DataType precision = DataType::f32;
  bool operator==(const Graph&) const = default;
};

std::span<NodeId> operands_of(Node& node);
std::span<const NodeId> operands_of(const Node& node);

// Whether its value depends on the place that it is computed for only through tensors, so that any part of a result can
// be computed alone.
inline bool is_placeless(const Node& node) {
  return std::holds_alternative<Accumulator>(node) || std::holds_alternative<Load>(node) ||
         std::holds_alternative<Constant>(node) || std::holds_alternative<Apply>(node) ||
         std::holds_alternative<Cast>(node);
}

// The positions in Graph::inputs that a node names.
std::vector<int*> inputs_of(Node& node);

// Lets std::visit take one lambda per kind of node, so that a new kind fails to compile wherever it is not handled.
template <class... Cases>
struct Match : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Match(Cases...) -> Match<Cases...>;

}  // namespace stiletto::epilogue
