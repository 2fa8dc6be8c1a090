#include "problem/pass.h"

#include <algorithm>
#include <utility>

#include "epilogue/builder.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

using namespace epilogue;

NodeId find_accumulator(const Graph& graph) {
  const auto is_accumulator = [](const Node& node) { return std::holds_alternative<Accumulator>(node); };
  return static_cast<NodeId>(std::ranges::find_if(graph.nodes, is_accumulator) - graph.nodes.begin());
}

EpilogueInput input_for(const Known& known) {
  const auto [rows, columns] = known.shape;
  const InputShape shape = columns == 1 ? (rows == 1 ? InputShape::scalar : InputShape::per_row)
                                        : (rows == 1 ? InputShape::per_column : InputShape::full);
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

Stored Arena::take(std::int64_t batch_count, Shape shape) {
  const std::int64_t pitch = shape.columns == 1 ? 1 : round_up(shape.columns, 4), entry = pitch * shape.rows;
  return {{Place::Kind::workspace, take(batch_count * entry * sizeof(float))},
          {.batch_stride = batch_count > 1 ? entry : 0, .row_stride = pitch, .column_stride = 1}};
}

bool Pass::has_product() const { return find_accumulator(graph) < std::ssize(graph.nodes); }

bool Pass::may_overwrite_c(const Stored& output, Shape shape) const {
  const auto c = std::ranges::find(graph.inputs, "gemm.c", &EpilogueInput::name);
  return c != graph.inputs.end() && output.place == Place{Place::Kind::output, 0} &&
         shape == Shape{c->rows, c->columns};
}

Pass pass_of(const Contraction& contraction) {
  Pass pass{.batch_count = contraction.batch_count, .graph = contraction.epilogue, .written = contraction.written};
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
  GraphBuilder builder;
  std::vector<Stored> inputs = pass.inputs;
  for (const EpilogueInput& input : pass.graph.inputs) builder.declare(input);
  std::vector<NodeId> new_ids;
  for (Node node : pass.graph.nodes) {
    for (NodeId& operand : operands_of(node)) operand = new_ids[operand];
    if (const auto entry = known.find(static_cast<NodeId>(new_ids.size())); entry != known.end()) {
      const Known& value = entry->second;
      const Load load{builder.declare(input_for(value))};
      Storage& storage = inputs.emplace_back(value.stored).storage;
      if (value.shape.rows == 1) storage.row_stride = 0;
      if (value.shape.columns == 1) storage.column_stride = 0;
      node =
          value.remaining ? Node(Reduce{std::get<Reduce>(node).reduction, builder.add(load), *value.remaining}) : load;
    }
    new_ids.push_back(builder.add(node));
  }

  Pass part{.batch_count = pass.batch_count, .groups = pass.groups, .written = pass.written};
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
  constexpr int most_steps = 6;  // Alpha, four scales and C.
  for (int step = 0; step < most_steps; ++step) cut = next_in_chain(pass.graph, cut).value_or(cut);
  const Shape shape = pass.graph.shapes[cut];
  const Stored sums = arena.take(pass.batch_count, shape);
  return {extract(pass, {{cut, sums}}), extract(pass, destinations_of(pass), {{cut, {sums, shape}}})};
}

}  // namespace stiletto
