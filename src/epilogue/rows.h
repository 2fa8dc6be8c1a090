#pragma once

#include <cstdint>
#include <vector>

#include "epilogue/graph.h"

namespace stiletto::epilogue {

// For each node, whether its rows are the problem's `m`, of which a group has only some. Any other value has one row
// for each group. Where `m` is 1 the shapes do not show this, and it follows from what the node is made of.
std::vector<bool> has_rows(const Graph& graph, std::int64_t m);

}  // namespace stiletto::epilogue
