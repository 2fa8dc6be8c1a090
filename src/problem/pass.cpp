#include "problem/pass.h"

#include <algorithm>
#include <utility>

#include "epilogue/builder.h"
#include "epilogue/rows.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

using namespace epilogue;

NodeId find_accumulator(const Graph& graph) {
  const auto is_accumulator = [](const Node& node) { return std::holds_alternative<Accumulator>(node); };
  return static_cast<NodeId>(std::ranges::find_if(graph.nodes, is_accumulator) - graph.nodes.begin());
}

EpilogueInput input_for(const Known& known, bool has_groups_rows) {
  const auto [rows, columns] = known.shape;
  const bool has_rows = rows != 1 || has_groups_rows;
  const InputShape shape = columns == 1 ? (has_rows ? InputShape::per_row : InputShape::scalar)
                                        : (has_rows ? InputShape::full : InputShape::per_column);
  return {.name = "workspace", .type = known.stored.storage.type, .shape = shape, .rows = rows, .columns = columns};
}

// Whether the node is a number, an input, or a product of two such, as beta * C is.
bool is_given(const Graph& graph, NodeId id, bool or_product = true) {
  const Node& node = graph.nodes[id];
  if (const auto* apply = std::get_if<Apply>(&node))
    return or_product && apply->primitive == Primitive::multiply &&
           std::ranges::all_of(apply->operands, [&](NodeId factor) { return is_given(graph, factor, false); });
  return std::holds_alternative<Load>(node) || std::holds_alternative<Constant>(node);
}

// The only node that uses `id`, if it does no more than combine that with what is given.
std::optional<NodeId> next_in_chain(const Graph& graph, NodeId id) {
  if (std::ranges::count(graph.outputs, id, &Output::node) > 0) return std::nullopt;
  std::vector<NodeId> users;
  for (NodeId user = id + 1; user < std::ssize(graph.nodes); ++user)
    if (std::ranges::count(operands_of(graph.nodes[user]), id) > 0) users.push_back(user);
  if (users.size() != 1 || graph.shapes[users.front()] != graph.shapes[id]) return std::nullopt;
  const auto* apply = std::get_if<Apply>(&graph.nodes[users.front()]);
  const auto is_at_hand = [&](NodeId operand) { return operand == id || is_given(graph, operand); };
  if (apply == nullptr || !std::ranges::all_of(apply->operands, is_at_hand)) return std::nullopt;
  return users.front();
}

// Whether each pair of columns of what follows from `source` needs only that same pair of it.
bool stays_in_pairs(const Graph& graph, NodeId source) {
  const std::int64_t columns = graph.shapes[source].columns;
  std::vector<bool> follows(graph.nodes.size());
  follows[source] = true;
  for (NodeId id = source + 1; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    follows[id] = std::ranges::any_of(operands_of(node), [&](NodeId operand) { return follows[operand]; });
    const auto stays = Match{[&](const Take& take) { return takes_from_pairs(take, {1, columns}); },
                             [&](const Join& join) { return joins_pairs(join) && join.count == columns; },
                             [](const Reduce&) { return false; }, [](const Spread&) { return false; },
                             [](const auto& /*elementwise*/) { return true; }};
    if (follows[id] && !std::visit(stays, node)) return false;
  }
  return true;
}

}  // namespace

Bindings::Input find(Place place, const Bindings& bindings, void* workspace) {
  switch (place.kind) {
    case Place::Kind::input: return bindings.inputs[place.index];
    case Place::Kind::output: return {bindings.outputs[place.index]};
    case Place::Kind::workspace: break;
  }
  return {static_cast<std::byte*>(workspace) + place.index};
}

std::size_t Arena::take(std::size_t bytes) {
  const std::size_t offset = round_up(bytes_, 256);
  bytes_ = offset + bytes;
  return offset;
}

Stored Arena::take(std::int64_t batch_count, Shape shape, DataType type) {
  const std::int64_t pitch = shape.columns == 1 ? 1 : round_up(shape.columns, 4), entry = pitch * shape.rows;
  return {{Place::Kind::workspace, take(batch_count * entry * (bits_of(type) / 8))},
          {.type = type, .batch_stride = batch_count > 1 ? entry : 0, .row_stride = pitch, .column_stride = 1}};
}

Stored Arena::take(const Pass& pass, Shape shape, std::optional<DataType> type) {
  // A single row may be one that each group has, and then room for each does no harm.
  const bool is_shared = pass.groups && pass.groups->shares_rows() && shape.rows == pass.m && shape.rows != 1;
  return take(is_shared ? 1 : pass.batch_count, shape, type.value_or(pass.graph.precision));
}

bool Pass::is_bare() const {
  return has_product() && graph.nodes.size() == 1 && outputs.size() == 1 && outputs.front().storage.type == sums;
}

bool Pass::has_product() const { return find_accumulator(graph) < std::ssize(graph.nodes); }

bool Pass::may_overwrite_c(const Stored& output, Shape shape) const {
  const auto c = std::ranges::find(graph.inputs, "gemm.c", &EpilogueInput::name);
  return c != graph.inputs.end() && output.place == Place{Place::Kind::output, 0} &&
         shape == Shape{c->rows, c->columns};
}

Pass pass_of(const Contraction& contraction) {
  Pass pass{.batch_count = contraction.batch_count,
            .graph = contraction.epilogue,
            .written = contraction.written,
            .m = contraction.m,
            .sums = contraction.sums};
  pass.spreads_rows = contraction.spread.has_value();
  if (contraction.groups && contraction.groups->divides_rows()) pass.groups = contraction.groups;
  for (const Storage& input : contraction.inputs)
    pass.inputs.push_back({{Place::Kind::input, pass.inputs.size()}, input});
  for (const Storage& output : contraction.outputs)
    pass.outputs.push_back({{Place::Kind::output, pass.outputs.size()}, output});
  return pass;
}

std::vector<Destination> destinations_of(const Pass& pass) {
  std::vector<Destination> destinations;
  destinations.reserve(pass.outputs.size());
  for (std::size_t i = 0; i < pass.outputs.size(); ++i)
    destinations.push_back({pass.graph.outputs[i].node, pass.outputs[i]});
  return destinations;
}

Pass extract(const Pass& pass, const std::vector<Destination>& wanted, const std::map<NodeId, Known>& known) {
  GraphBuilder builder(pass.graph.precision);
  const std::vector<bool> is_of_rows = has_rows(pass.graph, pass.m);
  std::vector<Stored> inputs = pass.inputs;
  for (const EpilogueInput& input : pass.graph.inputs) builder.declare(input);
  std::vector<NodeId> new_ids;
  for (Node node : pass.graph.nodes) {
    for (NodeId& operand : operands_of(node)) operand = new_ids[operand];
    if (const auto entry = known.find(static_cast<NodeId>(new_ids.size())); entry != known.end()) {
      const Known& value = entry->second;
      const Load load{builder.declare(input_for(value, pass.groups && is_of_rows[entry->first]))};
      Storage& storage = inputs.emplace_back(value.stored).storage;
      if (value.shape.rows == 1) storage.row_stride = 0;
      if (value.shape.columns == 1) storage.column_stride = 0;
      node =
          value.remaining ? Node(Reduce{std::get<Reduce>(node).reduction, builder.add(load), *value.remaining}) : load;
    }
    new_ids.push_back(builder.add(node));
  }

  Pass part{
      .batch_count = pass.batch_count, .groups = pass.groups, .written = pass.written, .m = pass.m, .sums = pass.sums};
  std::vector<Output> outputs;
  for (const auto& [node, to] : wanted) {
    outputs.push_back({new_ids[node], to.storage.type});
    part.outputs.push_back(to);
  }
  std::vector<int> kept;
  part.graph = builder.finish(std::move(outputs), &kept);
  for (const int input : kept) part.inputs.push_back(inputs[input]);
  return part;
}

Unfused cut_after_product(const Pass& pass, Arena& arena) {
  NodeId cut = find_accumulator(pass.graph);
  const bool stays_bare = pass.graph.precision == DataType::f64;
  const int most_steps = stays_bare ? 0 : 6;  // Alpha, four scales and C.
  for (int step = 0; step < most_steps; ++step) cut = next_in_chain(pass.graph, cut).value_or(cut);
  const Shape shape = pass.graph.shapes[cut];
  const Stored sums = arena.take(pass, shape, stays_bare ? pass.sums : DataType::f32);
  return {extract(pass, {{cut, sums}}), extract(pass, destinations_of(pass), {{cut, {sums, shape}}})};
}

std::vector<Pass> apart_from_c(const Pass& pass, Arena& arena) {
  const Graph& graph = pass.graph;
  const auto writes_d = [&](const Destination& output) {
    return pass.may_overwrite_c(output.to, graph.shapes[output.node]);
  };
  if (std::ranges::none_of(destinations_of(pass), writes_d)) return {pass};
  const auto loads_c = [&](const Node& node) {
    const auto* load = std::get_if<Load>(&node);
    return load != nullptr && graph.inputs[load->input].name == "gemm.c";
  };
  const auto c = static_cast<NodeId>(std::ranges::find_if(graph.nodes, loads_c) - graph.nodes.begin());
  if (pass.outputs.size() == 1 && stays_in_pairs(graph, c)) return {pass};
  const Known copy{arena.take(pass, graph.shapes[c]), graph.shapes[c]};
  return {extract(pass, {{c, copy.stored}}), extract(pass, destinations_of(pass), {{c, copy}})};
}

}  // namespace stiletto
