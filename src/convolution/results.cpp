#include "convolution/results.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "numeric/types.h"

namespace stiletto::convolution {
namespace {

using namespace epilogue;

bool has_rows(const EpilogueInput& input) {
  return input.shape == InputShape::full || input.shape == InputShape::per_row;
}

bool has_columns(const EpilogueInput& input) {
  return input.shape == InputShape::full || input.shape == InputShape::per_column;
}

// Whether a part of it has an address and strides of its own.
bool can_be_cut(const Located& tensor) {
  const Storage& storage = tensor.storage;
  return prepare::is_strided(storage) && !is_complex(storage.type) && bits_of(storage.type) >= 8;
}

Needs needs_of(const Results& results, const Schedule& schedule) {
  const Graph& graph = results.graph;
  const bool is_bare =
      graph.nodes.size() == 1 && graph.outputs.size() == 1 && graph.outputs.front().type == schedule.whole().sums;
  if ((!is_bare && (graph.precision == DataType::f64 || !schedule.may_fuse_parts())) ||
      !std::ranges::all_of(results.inputs, can_be_cut) || !std::ranges::all_of(results.outputs, can_be_cut))
    return Needs::everything;

  std::vector<bool> follows_sums;
  for (const Node& node : graph.nodes) {
    const bool is_sums = std::holds_alternative<Accumulator>(node);
    if (!is_placeless(node)) return Needs::everything;
    follows_sums.push_back(
        is_sums || std::ranges::any_of(operands_of(node), [&](NodeId operand) { return follows_sums[operand]; }));
  }
  for (const Output& output : graph.outputs)
    if (!follows_sums[output.node] || graph.shapes[output.node] != Shape{results.m, results.n})
      return Needs::everything;
  if (std::ranges::any_of(graph.inputs, has_rows)) return Needs::place;
  return std::ranges::any_of(graph.inputs, has_columns) ? Needs::column : Needs::nothing;
}

}  // namespace

void with_results(Schedule& schedule, const Results& results, Needs most,
                  const std::function<void(const Results&)>& produce) {
  if (most == Needs::everything || needs_of(results, schedule) <= most) return produce(results);
  const Results bare = bare_results(schedule, results);
  produce(bare);
  GraphBuilder builder(results.graph.precision);
  std::vector<Located> inputs;
  const NodeId sums = load_sums(builder, bare, inputs);
  schedule.apply(with_sums(results, builder, sums, inputs));
  schedule.note("then_epilogue");
}

Results bare_results(Schedule& schedule, const Results& like) {
  const DataType precision = like.graph.precision;
  const DataType type = precision == DataType::f64 ? schedule.whole().sums : DataType::f32;
  GraphBuilder builder(precision);
  const NodeId sums = builder.accumulator({like.m, like.n});
  return {like.m, like.n, builder.finish({{sums, type}}), {}, {schedule.take_matrix(type, like.m, like.n)}};
}

NodeId load_sums(GraphBuilder& builder, const Results& bare, std::vector<Located>& inputs) {
  const Located& sums = inputs.emplace_back(bare.outputs.front());
  return builder.load(
      builder.declare({"conv.sums", sums.storage.type, InputShape::full, Layout::row_major, bare.m, bare.n}));
}

Results with_sums(const Results& results, GraphBuilder& builder, NodeId sums, std::vector<Located> inputs) {
  inputs.insert(inputs.end(), results.inputs.begin(), results.inputs.end());
  std::vector<int> kept;
  Results changed{
      results.m, results.n, builder.finish(builder.insert(results.graph, sums), &kept), {}, results.outputs};
  for (const int input : kept) changed.inputs.push_back(inputs[input]);
  return changed;
}

void apply_to_zeros(Schedule& schedule, const Results& results) {
  Shape shape = {results.m, results.n};
  for (const Node& node : results.graph.nodes)
    if (const auto* sums = std::get_if<Accumulator>(&node)) shape = sums->shape;  // It is wider if they are complex.
  GraphBuilder builder(results.graph.precision);
  const NodeId zeros =
      builder.load(builder.declare({.name = "conv.zeros", .rows = shape.rows, .columns = shape.columns}));
  schedule.apply(with_sums(results, builder, zeros, {Located{}}));
}

Results resized(const Results& results, std::int64_t m, std::int64_t n) {
  Results part = results;
  part.m = m;
  part.n = n;
  for (EpilogueInput& input : part.graph.inputs) {
    input.rows = has_rows(input) ? m : 1;
    input.columns = has_columns(input) ? n : 1;
  }
  GraphBuilder builder(results.graph.precision);
  const NodeId sums = builder.accumulator({m, n});
  return with_sums(part, builder, sums, {});
}

Results in_groups(const Results& results, std::int64_t groups, bool divides_columns) {
  if (groups == 1) return results;
  Results part = divides_columns ? resized(results, results.m, results.n / groups)
                                 : resized(results, results.m / groups, results.n);
  part.batch_count = groups;
  for (std::vector<Located>* tensors : {&part.inputs, &part.outputs})
    for (auto& [address, storage] : *tensors)
      storage.batch_stride = divides_columns ? part.n * storage.column_stride : part.m * storage.row_stride;
  return part;
}

Results in_new_room(Schedule& schedule, const Results& results, std::int64_t m, std::int64_t n) {
  Results moved = resized(results, m, n);
  for (Located& output : moved.outputs) output = schedule.take_matrix(output.storage.type, m, n);
  return moved;
}

Array as_image(const Located& matrix, const Extents& shape, bool pixel_rows) {
  return {matrix, image_of_matrix(shape, {matrix.storage.row_stride, matrix.storage.column_stride}, pixel_rows)};
}

}  // namespace stiletto::convolution
