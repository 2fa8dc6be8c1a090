#include "gpu/standalone/layout.h"

#include <algorithm>
#include <bit>

namespace stiletto::gpu::standalone {
namespace {

using namespace epilogue;

constexpr int small_block_threads = 128;
constexpr int warp_columns = warp_lanes * packet_columns;

// What a thread takes of a row that is reduced: the first if a block of max_threads then covers the row.
constexpr int few_packets = 2, many_packets = 4;

int lanes_for(std::int64_t columns) {
  const std::int64_t packets = divide_up(std::min<std::int64_t>(columns, warp_columns), packet_columns);
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(packets)));
}

// This alone decides the order in which a row is reduced.
Sweep sweep_for(std::int64_t length) {
  if (length <= warp_columns) return {lanes_for(length), 1, false};
  const std::int64_t total = divide_up(length, packet_columns);
  const int packets = total <= std::int64_t{few_packets} * max_threads ? few_packets : many_packets;
  const std::int64_t threads = round_up(divide_up(total, packets), warp_lanes);
  return {static_cast<int>(std::min<std::int64_t>(threads, max_threads)), packets, threads > max_threads};
}

std::vector<Grain> grains_of(const Graph& graph) {
  std::vector<Grain> grains;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const std::optional<Direction> direction = direction_of(node);
    Grain grain{graph.shapes[id].columns};
    if (grain.columns > 1 && (direction == Direction::lanes || direction == Direction::team)) {
      const auto& reduce = std::get<Reduce>(node);
      grain = {graph.shapes[reduce.operand].columns, reduce.block.columns};
    } else if (direction == Direction::down || is_elementwise(node)) {
      for (const NodeId operand : operands_of(node))
        if (grains[operand].block > grain.block) grain = grains[operand];
    }
    grains.push_back(grain);
  }
  return grains;
}

// Scales and the like are too small to count.
bool has_column_major_tensor(const Pass& pass, std::int64_t columns) {
  const auto is_one = [&](const Storage& storage, Shape shape) {
    return shape.rows > 1 && shape.columns > columns / 4 && storage.row_stride == 1 && storage.column_stride > 1;
  };
  const Graph& graph = pass.graph;
  for (std::size_t i = 0; i < pass.inputs.size(); ++i)
    if (is_one(pass.inputs[i].storage, {graph.inputs[i].rows, graph.inputs[i].columns})) return true;
  for (std::size_t i = 0; i < pass.outputs.size(); ++i)
    if (is_one(pass.outputs[i].storage, graph.shapes[graph.outputs[i].node])) return true;
  return false;
}

// With teams of two, a warp covers 16 rows by 16 columns: whole 32-byte sectors of a 16-bit type in either order.
int fewest_lanes(const Graph& graph) {
  int lanes = 2;
  for (const Node& node : graph.nodes)
    if (direction_of(node) == Direction::lanes)
      lanes = std::max(lanes, lanes_for(std::get<Reduce>(node).block.columns));
  return lanes;
}

// The large block of a tall strip takes 512 rows at a time, and waits alone on its SM while it looks for its group.
bool has_short_groups(const Pass& pass) {
  if (!pass.groups) return false;
  const std::int64_t even_share = pass.groups->shares_rows() ? pass.m / pass.batch_count : pass.m;
  return (pass.groups->expected_rows > 0 ? pass.groups->expected_rows : even_share) <= 1024;
}

}  // namespace

std::optional<Direction> direction_of(const Node& node) {
  const auto* reduce = std::get_if<Reduce>(&node);
  if (reduce == nullptr) return std::nullopt;
  const auto [rows, columns] = reduce->block;
  if (rows != 1) return Direction::down;
  if (columns <= packet_columns) return Direction::thread;
  return warp_columns % columns == 0 ? Direction::lanes : Direction::team;
}

bool is_elementwise(const Node& node) {
  return std::holds_alternative<Apply>(node) || std::holds_alternative<Cast>(node) ||
         std::holds_alternative<Scale>(node);
}

int lanes_in_tall_strip(std::int64_t columns) { return std::min(lanes_for(columns), 4); }

Layout::Layout(const Pass& pass, const Target& target) : grains(grains_of(pass.graph)) {
  const Graph& graph = pass.graph;
  rows = graph.shapes[graph.outputs.front().node].rows;
  for (const Node& node : graph.nodes) {
    const std::optional<Direction> direction = direction_of(node);
    if (direction == Direction::team) segment = std::get<Reduce>(node).block.columns;
    if (direction == Direction::down) {
      strip = std::get<Reduce>(node).block.rows;
      rows = graph.shapes[std::get<Reduce>(node).operand].rows;
    }
  }
  if (pass.groups && rows != 1) grouping = pass.groups->kind;
  const bool is_flat = strip == Block::whole && rows <= max_flat_strip, is_tall = strip > max_short_strip && !is_flat;
  reduces_segments = segment != 0 && !is_tall && !is_flat;

  std::vector<std::int64_t> widths;
  for (const Output& output : graph.outputs) widths.push_back(grains[output.node].columns);
  for (const Node& node : graph.nodes)
    if (reduces_segments && direction_of(node) == Direction::team && std::get<Reduce>(node).block.columns == segment)
      widths.push_back(graph.shapes[std::get<Reduce>(node).operand].columns);
  columns = std::ranges::max(widths);

  // Under a limit an SM gets only one block.
  const int usual_threads = target.limited ? max_threads : small_block_threads;
  if (reduces_segments) {
    for (const std::int64_t width : widths) lanes = std::max(lanes, sweep(width).threads);
  } else {
    if (is_tall && has_short_groups(pass))
      lanes = std::min(lanes_for(columns), 8);  // A cache line of 16-bit elements.
    else if (is_tall)
      lanes = lanes_in_tall_strip(columns);
    else if (!strip && has_column_major_tensor(pass, columns))
      lanes = fewest_lanes(graph);
    else
      lanes = (!strip || is_flat) && columns >= std::int64_t{usual_threads} * packet_columns ? usual_threads
                                                                                             : lanes_for(columns);
    segment = std::int64_t{lanes} * packet_columns;
    // A team that walks down a strip has few others on its SM, so it must keep more loads in flight itself.
    if (strip) rows_at_once = is_tall || team_is_block() ? 4 : 2;
  }
  threads = is_tall && !has_short_groups(pass) ? max_threads : team_is_block() ? lanes : usual_threads;
}

Sweep Layout::sweep(std::int64_t width) const {
  if (!reduces_segments) return {lanes, 1, false};
  Sweep sweep = sweep_for(segment == Block::whole ? width : segment);
  // The length of a single row of partial results follows M, and should not lead to one more kernel.
  if (rows == 1 && sweep.packets == many_packets) sweep.loops = true;
  return sweep;
}

std::int64_t Layout::strip_rows() const { return strip ? std::min(*strip, rows) : teams(); }

std::int64_t Layout::strips() const { return strip == Block::whole ? 1 : divide_up(rows, strip.value_or(teams())); }

std::int64_t Layout::segments() const { return std::max<std::int64_t>(1, divide_up(columns, segment)); }

}  // namespace stiletto::gpu::standalone
