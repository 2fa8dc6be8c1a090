// Cuts a pass into such as one kernel each can do. No block waits for another, so a kernel ends where a reduction down
// the columns feeds more than its own output. It also ends at whatever its source writer reports as an obstacle.
#include "gpu/standalone/planner.h"

#include <algorithm>
#include <map>
#include <utility>

#include "gpu/standalone/launch.h"
#include "gpu/standalone/reductions.h"
#include "gpu/standalone/single_row.h"
#include "runtime/fail.h"

namespace stiletto::gpu {
namespace {

using namespace epilogue;
using namespace standalone;

constexpr double launch_microseconds = 1.5, bytes_per_microsecond = 2.8e6;

// For each node, whether it or one that it needs has the property.
template <class Property>
std::vector<bool> reached_by(const Graph& graph, Property has_property) {
  std::vector<bool> reached;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
    reached.push_back(has_property(id) || std::ranges::any_of(operands_of(graph.nodes[id]),
                                                              [&](NodeId operand) { return reached[operand]; }));
  return reached;
}

// For each node, whether `wanted` need it, if nothing is needed for those that are known.
template <class IsKnown>
std::vector<bool> needed_for(const Graph& graph, const std::vector<Destination>& wanted, IsKnown is_known) {
  std::vector<bool> needed(graph.nodes.size());
  for (const Destination& destination : wanted) needed[destination.node] = true;
  for (NodeId id = static_cast<NodeId>(graph.nodes.size()) - 1; id >= 0; --id)
    if (needed[id] && !is_known(id))
      for (const NodeId operand : operands_of(graph.nodes[id])) needed[operand] = true;
  return needed;
}

// The known nodes that `wanted` need.
template <class IsKnown>
std::vector<NodeId> needed_among(const Graph& graph, const std::vector<Destination>& wanted, IsKnown is_known) {
  const std::vector<bool> needed = needed_for(graph, wanted, is_known);
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
    if (needed[id] && is_known(id)) nodes.push_back(id);
  return nodes;
}

bool runs_down(const Graph& graph, NodeId id) { return direction_of(graph.nodes[id]) == Direction::down; }

std::vector<bool> after_strips(const Graph& graph) {
  return reached_by(graph, [&](NodeId id) { return runs_down(graph, id); });
}

double bytes_moved(const Pass& pass) {
  double bits = 0;
  for (NodeId id = 0; id < std::ssize(pass.graph.nodes); ++id) {
    const Node& node = pass.graph.nodes[id];
    const auto [rows, columns] = pass.graph.shapes[id];
    const std::int64_t entries = pass.groups && pass.groups->shares_rows() && rows != 1 ? 1 : pass.batch_count;
    const double count = static_cast<double>(entries) * static_cast<double>(rows) * static_cast<double>(columns);
    if (const auto* load = std::get_if<Load>(&node)) bits += count * bits_of(pass.graph.inputs[load->input].type);
    if (const auto* lookup = std::get_if<Lookup>(&node)) bits += count * bits_of(pass.graph.inputs[lookup->table].type);
    for (const Output& output : pass.graph.outputs) bits += output.node == id ? count * bits_of(output.type) : 0;
  }
  return bits / 8;
}

NodeId middle_computed_node(const Graph& graph) {
  std::vector<NodeId> computed;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
    if (!operands_of(graph.nodes[id]).empty()) computed.push_back(id);
  return computed.empty() ? graph.outputs.front().node : computed[(computed.size() - 1) / 2];
}

class Planner {
 public:
  Planner(Arena& arena, const Target& target) : arena_(arena), target_(target) {}

  void plan(const Pass& pass) {
    const Graph& graph = pass.graph;
    if (graph.outputs.empty()) return;
    const auto is_empty = [&](NodeId id) { return graph.shapes[id].rows == 0 || graph.shapes[id].columns == 0; };
    if (std::ranges::any_of(graph.outputs, is_empty, &Output::node))
      return plan(extract(pass, sort_outputs(pass, is_empty).second));
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
      if (runs_down(graph, id)) return plan_strips(pass, id);
    const std::int64_t rows = graph.shapes[graph.outputs.front().node].rows;
    const auto [alike, others] = sort_outputs(pass, [&](NodeId id) { return graph.shapes[id].rows == rows; });
    if (others.empty()) return plan_kernel(pass);
    plan_in_turn(pass, alike, others, {});
  }

  Standalone result;

 private:
  using Destinations = std::vector<Destination>;

  // Those whose nodes have the property, and the others.
  template <class Property>
  static std::pair<Destinations, Destinations> sort_outputs(const Pass& pass, Property has_property) {
    std::pair<Destinations, Destinations> sorted;
    for (const Destination& destination : destinations_of(pass))
      (has_property(destination.node) ? sorted.first : sorted.second).push_back(destination);
    return sorted;
  }

  // The first part also leaves `handed_on` in the workspace, where the second finds them.
  void plan_in_turn(const Pass& pass, Destinations first, const Destinations& second,
                    const std::vector<NodeId>& handed_on) {
    std::map<NodeId, Known> known;
    for (const NodeId id : handed_on) {
      const Shape shape = pass.graph.shapes[id];
      const Stored stored = arena_.take(pass, shape);
      known[id] = {stored, shape};
      first.push_back({id, stored});
    }
    plan(extract(pass, first));
    plan(extract(pass, second, known));
  }

  // Starts with a kernel for the first reduction that runs down, for those like it, and for what it can do on the way.
  void plan_strips(const Pass& pass, NodeId first) {
    const Graph& graph = pass.graph;
    const auto& model = std::get<Reduce>(graph.nodes[first]);
    const std::int64_t rows = graph.shapes[model.operand].rows;
    const std::vector<bool> is_after = after_strips(graph);
    const auto is_alike = [&](NodeId id) {
      const auto* reduce = std::get_if<Reduce>(&graph.nodes[id]);
      return runs_down(graph, id) && !is_after[reduce->operand] && reduce->block == model.block &&
             graph.shapes[reduce->operand].rows == rows;
    };
    const std::vector<bool> reduces =
        reached_by(graph, [&](NodeId id) { return direction_of(graph.nodes[id]).has_value(); });

    // What follows from those reductions element by element.
    std::vector<bool> is_ending;
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      const Node& node = graph.nodes[id];
      const auto is_at_hand = [&](NodeId operand) {
        return !reduces[operand] || (is_ending[operand] && graph.shapes[operand] == graph.shapes[id]);
      };
      is_ending.push_back(is_alike(id) ||
                          (is_after[id] && is_elementwise(node) && std::ranges::all_of(operands_of(node), is_at_hand)));
    }

    // A tall strip is no place for other work. But if it reduces rows first, they become a kernel that has room for it.
    const bool takes_more = model.block.rows <= max_short_strip || reduces[model.operand];
    const auto [early, late] = sort_outputs(pass, [&](NodeId id) {
      return is_ending[id] || (takes_more && !is_after[id] && graph.shapes[id].rows == rows);
    });
    if (late.empty()) return plan_kernel(pass);
    plan_in_turn(pass, early, late, needed_among(graph, late, is_alike));
  }

  void plan_kernel(const Pass& pass) {
    const standalone::Layout layout(pass, target_);
    Program program = write_program(pass, layout);
    if (program.obstacle) return plan_around(pass, *program.obstacle);
    if (std::ssize(program.parameters) > max_arguments) return plan_around(pass, middle_computed_node(pass.graph));
    result.launches.push_back(make_launch(pass, layout, std::move(program), target_));
    result.microseconds += launch_microseconds + (bytes_moved(pass) / bytes_per_microsecond);
  }

  void plan_around(const Pass& pass, NodeId obstacle) {
    const Graph& graph = pass.graph;
    const auto uses_it = [&](const Node& node) { return std::ranges::count(operands_of(node), obstacle) > 0; };
    if (std::ranges::any_of(graph.nodes, uses_it)) return cut_at(pass, obstacle);
    // Any node can be worked out from operands that lie in memory, by a kernel that does nothing else.
    for (const NodeId operand : operands_of(graph.nodes[obstacle]))
      if (!operands_of(graph.nodes[operand]).empty()) return cut_at(pass, operand);
    Destinations others = destinations_of(pass);
    if (others.size() == 1)
      fail(Status::not_supported, "no kernel can work out node {} of the epilogue's graph", obstacle);
    const auto own = std::ranges::find(others, obstacle, &Destination::node);
    const Destination alone = *own;
    others.erase(own);
    plan_in_turn(pass, {alone}, others, {});
  }

  // Reductions that both parts need are handed on too. They are small, and each might cost both parts a launch.
  void cut_at(const Pass& pass, NodeId cut) {
    const Graph& graph = pass.graph;
    const std::vector<bool> waits = reached_by(graph, [&](NodeId id) { return id == cut || runs_down(graph, id); });
    const auto [early, late] =
        sort_outputs(pass, [&](NodeId id) { return !waits[id] && graph.shapes[id].rows == graph.shapes[cut].rows; });
    const std::vector<bool> is_before = needed_for(graph, {{cut, {}}}, [](NodeId) { return false; });
    const auto may_hand_on = [&](NodeId id) { return id == cut || (is_before[id] && direction_of(graph.nodes[id])); };
    plan_in_turn(pass, early, late, needed_among(graph, late, may_hand_on));
  }

  Arena& arena_;
  const Target& target_;
};

}  // namespace

Standalone plan_standalone(const Pass& pass, Arena& arena, const Target& target) {
  Planner planner(arena, target);
  if (pass.batch_count == 0) return {};
  for (Pass& part : apart_from_c(pass, arena)) {
    if (part.groups && part.m == 1) part.graph = with_second_row(part.graph);
    part.graph = split_reductions(part.graph, part.groups.has_value());
    planner.plan(part);
  }
  return std::move(planner.result);
}

}  // namespace stiletto::gpu
