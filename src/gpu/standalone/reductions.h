#pragma once

#include "epilogue/graph.h"

namespace stiletto::gpu::standalone {

// The same graph, with each reduction as a chain of such that run along one axis, and that are short enough for one
// block. The rows of a group stay in one piece, as the host does not know them. The inputs keep their positions.
epilogue::Graph split_reductions(const epilogue::Graph& graph, bool has_groups);

}  // namespace stiletto::gpu::standalone
