// Complex arithmetic, written out in a graph's real nodes. In memory, and in the accumulator, complex numbers are
// *pairs* of neighbouring columns. In between, each part is a node of its own.
#pragma once

#include <optional>
#include <vector>

#include "epilogue/builder.h"

namespace stiletto::epilogue {

// The two parts have the same shape.
struct Complex {
  NodeId real;
  std::optional<NodeId> imaginary = {};  // A real number has none, and so takes no work for it.
};

// How a graph declares an input whose rows and columns are filled in: as it is, unless it is complex.
EpilogueInput as_pairs(EpilogueInput input);

// From parts that broadcast.
Complex complex_of(GraphBuilder& builder, NodeId real, NodeId imaginary);

// Each undoes the other without leaving a node.
Complex parts_of(GraphBuilder& builder, NodeId pairs);
NodeId pairs_of(GraphBuilder& builder, Complex value);

bool has_complex_meaning(Primitive primitive);

// The primitive has a complex meaning, or all operands are real.
Complex apply_complex(GraphBuilder& builder, Primitive primitive, const std::vector<Complex>& operands);

}  // namespace stiletto::epilogue
