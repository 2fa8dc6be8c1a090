// What it takes to compute some columns of a graph's outputs. Those are followed back through cuts, joins and spreads,
// and each node gets one step for each range of its columns that is needed. So nothing is computed twice, and a step
// serves any band of rows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/ranges.h"
#include "epilogue/graph.h"

namespace stiletto::cpu {

// Columns that a step reads from an operand: for i below `count`, its column to + i * to_stride takes the operand's
// from + i * from_stride. Its row r takes the operand's r / row_block.
struct Piece {
  epilogue::NodeId operand;
  std::int64_t row_block, from, from_stride, to, to_stride, count;
  int source = 0;  // The step that holds them.
};

struct Step {
  epilogue::NodeId node;
  std::int64_t row_block;  // For the outputs' row r it holds the node's r / row_block.
  Range columns;
  std::int64_t pitch;
  std::vector<Piece> pieces;                  // One for each operand, unless the node moves columns.
  std::optional<Activation> activation = {};  // If the node ends one, the pieces are the terms of its argument.
  std::int64_t offset = 0;  // Of its values in the memory. Where row_block is not 1, no other step uses that place.
};

struct Program {
  std::vector<Step> steps;  // In an order in which they can be run.
  std::vector<Piece> outputs;
  std::int64_t band_rows = 1, values = 0;
};

// The outputs have one shape, and need no Reduce. `transposed` swaps the axes of every node, and is only for graphs
// that work element by element. A band has `least_rows`, or more if they fit the L1 cache, but no more than
// `most_rows`.
Program program_for(const epilogue::Graph& graph, bool transposed, Range columns, std::int64_t least_rows,
                    std::int64_t most_rows);

bool works_element_by_element(const epilogue::Graph& graph);

}  // namespace stiletto::cpu
