#include "cpu/interpreter.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "numeric/bulk.h"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

constexpr std::int64_t max_band_values = 2048;

std::optional<float> number_of(const Node& node, const Graph& graph, const Bindings& bindings) {
  if (const auto* constant = std::get_if<Constant>(&node)) return static_cast<float>(constant->value);
  const auto* load = std::get_if<Load>(&node);
  if (load != nullptr && graph.inputs[load->input].shape == InputShape::value)
    return static_cast<float>(bindings.inputs[load->input].value);
  return std::nullopt;
}

// Where each node's values lie, as offsets into one buffer. A band is used again once its last reader has run.
struct Placement {
  std::vector<std::int64_t> offsets;
  std::int64_t size = 0;
};

Placement place(const Graph& graph, const Bindings& bindings, std::int64_t band_values) {
  std::vector<int> readers(graph.nodes.size());
  for (const Node& node : graph.nodes)
    for (const NodeId operand : operands_of(node)) ++readers[operand];
  for (const Output& output : graph.outputs) ++readers[output.node];

  const auto has_band = [&](const Node& node) {
    return !std::holds_alternative<Accumulator>(node) && !number_of(node, graph, bindings);
  };
  Placement placement;
  std::vector<std::int64_t> free_bands;
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : operands_of(node))
      if (--readers[operand] == 0 && has_band(graph.nodes[operand])) free_bands.push_back(placement.offsets[operand]);
    if (has_band(node) && !free_bands.empty()) {
      placement.offsets.push_back(free_bands.back());
      free_bands.pop_back();
    } else {
      placement.offsets.push_back(placement.size);
      placement.size += has_band(node) ? band_values : max_lanes;
    }
  }
  return placement;
}

Matrix matrix_for(const Tile& tile, const Storage& storage, const void* data) {
  const Matrix matrix = Matrix::entry(storage, data, tile.batch);
  return tile.transposed ? matrix.transposed() : matrix;
}

}  // namespace

Interpreter::Interpreter(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
                         std::int64_t max_values)
    : kernels_(kernels),
      contraction_(contraction),
      bindings_(bindings),
      band_values_(std::min(max_values, max_band_values)) {
  const Graph& graph = contraction.epilogue;
  const Placement placement = place(graph, bindings, band_values_);
  memory_.resize(placement.size + max_lanes);
  void* aligned = memory_.data();
  std::size_t room = memory_.size() * sizeof(float);
  std::align(max_lanes * sizeof(float), placement.size * sizeof(float), aligned, room);

  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    const std::optional<float> number = number_of(graph.nodes[node], graph, bindings);
    values_.push_back({static_cast<float*>(aligned) + placement.offsets[node], number.has_value()});
    if (number) repeat(*number, max_lanes, values_.back().data);
    if (std::holds_alternative<Cast>(graph.nodes[node])) codes_.resize(band_values_);
  }
}

void Interpreter::finish(const Tile& tile, FloatRows sums) {
  const std::int64_t band_rows = band_values_ / sums.pitch;
  for (std::int64_t row = 0; row < tile.region.rows; row += band_rows) {
    Tile band = tile;
    band.region.row += row;
    band.region.rows = std::min(band_rows, tile.region.rows - row);
    finish_band(band, sums.from(row, 0));
  }
}

void Interpreter::finish_band(const Tile& band, FloatRows sums) {
  const Graph& graph = contraction_.epilogue;
  for (NodeId node = 0; node < std::ssize(graph.nodes); ++node)
    if (!values_[node].uniform) evaluate(node, band, sums);

  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    const Value& value = values_[graph.outputs[output].node];
    const Matrix to = matrix_for(band, contraction_.outputs[output], bindings_.outputs[output]);
    if (!value.uniform) {
      write(kernels_, {value.data, sums.pitch}, to, band.region);
      continue;
    }
    std::vector<float> row(band.region.columns, *value.data);
    write(kernels_, {row.data(), 0}, to, band.region);
  }
}

void Interpreter::evaluate(NodeId node, const Tile& band, FloatRows sums) {
  const std::int64_t count = band.region.rows * sums.pitch;
  float* const to = values_[node].data;
  std::visit(Match{
                 [&](const Accumulator&) { values_[node].data = sums.data; },
                 [](const auto& /*uniform*/) {},
                 [&](const Load& load) {
                   read(kernels_, matrix_for(band, contraction_.inputs[load.input], bindings_.inputs[load.input].data),
                        band.region, {to, sums.pitch});
                 },
                 [&](const Apply& apply) {
                   std::array<Lanes, 3> operands;
                   std::ranges::transform(apply.operands, operands.begin(), [&](NodeId id) { return lanes_of(id); });
                   kernels_.apply(apply.primitive, operands, count, to);
                 },
                 [&](const Cast& cast) {
                   const Value& from = values_[cast.operands.front()];
                   if (from.uniform) repeat(*from.data, count, to);
                   narrow(from.uniform ? to : from.data, count, cast.type, codes_.data(), 0);
                   widen(cast.type, codes_.data(), 0, count, to);
                 },
             },
             contraction_.epilogue.nodes[node]);
}

Lanes Interpreter::lanes_of(NodeId node) const { return {values_[node].data, values_[node].uniform ? 0 : -1}; }

}  // namespace stiletto::cpu
