#pragma once

#include "epilogue/graph.h"

namespace stiletto::gpu::standalone {

// Kernels tell the rows that groups divide from the one that each group has by their number. So where M is 1 they get
// this graph, in which it is 2. No group reaches the second row.
epilogue::Graph with_second_row(const epilogue::Graph& graph);

}  // namespace stiletto::gpu::standalone
