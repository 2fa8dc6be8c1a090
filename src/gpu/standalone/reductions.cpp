#include "gpu/standalone/reductions.h"

#include <algorithm>
#include <utility>

#include "epilogue/builder.h"
#include "gpu/standalone/layout.h"

namespace stiletto::gpu::standalone {
namespace {

using namespace epilogue;

// One block reduces a row up to this length, which is above that of any vocabulary. A longer one is cut into parts.
constexpr std::int64_t max_row = 1 << 18, row_part = 8192;

// So many strips fill a card even if each is a single block, and their results stay small beside the operand.
constexpr std::int64_t wanted_strips = 384, min_strip = 4;

// The rows that each team of a tall strip may have to walk.
constexpr std::int64_t max_tall_steps = 32;

NodeId reduce_along_rows(GraphBuilder& builder, Reduction reduction, NodeId operand, std::int64_t block) {
  const std::int64_t width = builder.shape(operand).columns;
  if (width > 0 && block >= width) block = width == 1 ? 1 : Block::whole;
  while (block == Block::whole && builder.shape(operand).columns > max_row)
    operand = builder.add(Reduce{reduction, operand, {1, row_part}});
  return builder.add(Reduce{reduction, operand, {1, block}});
}

// Narrow blocks read whole cache lines only of 32 bits or more, and are too few to compute much.
bool suits_tall_strip(const GraphBuilder& builder, const Graph& graph, NodeId operand) {
  const auto [rows, columns] = builder.shape(operand);
  const auto* load = std::get_if<Load>(&builder.node(operand));
  const bool is_at_hand = columns == 1 || direction_of(builder.node(operand)) == Direction::down ||
                          (load != nullptr && bits_of(graph.inputs[load->input].type) >= 32);
  return rows <= max_flat_strip || (is_at_hand && rows <= max_tall_steps * max_threads / lanes_in_tall_strip(columns));
}

NodeId split(GraphBuilder& builder, const Graph& graph, const Reduce& reduce, bool has_groups) {
  auto [reduction, operand, block] = reduce;
  const auto [rows, columns] = builder.shape(operand);
  const bool runs_down = block.rows != 1 && rows != 1;
  if (!runs_down || (block.columns != 1 && columns != 1))
    operand = reduce_along_rows(builder, reduction, operand, block.columns);
  if (!runs_down) return operand;
  while (block.rows == Block::whole && !has_groups && !suits_tall_strip(builder, graph, operand)) {
    const std::int64_t strip =
        std::clamp(divide_up(builder.shape(operand).rows, wanted_strips), min_strip, max_short_strip);
    operand = builder.add(Reduce{reduction, operand, {strip, 1}});
  }
  return builder.shape(operand).rows == 1 ? operand : builder.add(Reduce{reduction, operand, {block.rows, 1}});
}

}  // namespace

Graph split_reductions(const Graph& graph, bool has_groups) {
  GraphBuilder builder(graph.precision);
  for (const EpilogueInput& input : graph.inputs) builder.declare(input);
  std::vector<NodeId> new_ids;
  for (Node node : graph.nodes) {
    for (NodeId& operand : operands_of(node)) operand = new_ids[operand];
    const auto* reduce = std::get_if<Reduce>(&node);
    new_ids.push_back(reduce != nullptr ? split(builder, graph, *reduce, has_groups) : builder.add(node));
  }
  std::vector<Output> outputs = graph.outputs;
  for (Output& output : outputs) output.node = new_ids[output.node];
  return builder.finish(std::move(outputs));
}

}  // namespace stiletto::gpu::standalone
