// Device code for the nodes that work on one element. Every kernel that evaluates a graph takes it from here, so that
// they all round alike. It needs kernels/primitives.cuh, or for an F64 graph kernels/primitives_f64.cuh.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "epilogue/graph.h"

namespace stiletto::gpu {

// For a Constant, an Apply, a Cast or a Scale, given its operands' expressions.
std::string node_expression(const epilogue::Node& node, std::span<const std::string> operands,
                            DataType precision = DataType::f32);

// A type with `identity()`, `term(value)`, which is what a value contributes, and `combine(a, b)`.
std::string reduction_type(epilogue::Reduction reduction, DataType precision = DataType::f32);

// What goes before `primitive`, `decode` and the like to name those of a graph's precision.
std::string_view scope_of(DataType precision);

// Such as "formats::bf16".
std::string format_name(DataType type);

// About how many issue slots of a warp the node takes for each element.
double instructions_of(const epilogue::Node& node);

// The same graph, with each sum of a product as one multiply_add. The compiler may fuse nothing by itself.
epilogue::Graph with_multiply_adds(const epilogue::Graph& graph);

}  // namespace stiletto::gpu
