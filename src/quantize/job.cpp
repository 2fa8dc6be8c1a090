#include "quantize/job.h"

#include <fmt/core.h>

#include <cstdlib>

#include "numeric/types.h"

namespace stiletto::quantization {
namespace {

bool runs_down_columns(const TensorView& view) {
  return view.shape[-2] > 1 && (view.shape[-1] == 1 || std::abs(view.strides[-2]) < std::abs(view.strides[-1]));
}

Format format_or_none(const std::optional<TensorView>& view) { return view ? format_of(view->type) : Format{}; }

std::string format_source(const std::optional<TensorView>& view) {
  return view ? fmt::format("formats::{}", identifier_of(view->type)) : "Format{}";
}

}  // namespace

Job::Job(const TensorView& plain, const OperandView& operand, bool rounds_up)
    : values(runs_down_columns(plain) ? plain.transposed() : plain),
      quantized(runs_down_columns(plain) ? operand.transposed() : operand),
      power_of_two(rounds_up || (operand.scales && operand.scales->type == DataType::ue8m0)) {}

Recipe Job::recipe() const {
  return {format_of(values.type),
          format_of(quantized.data.type),
          format_or_none(quantized.scales),
          format_or_none(quantized.zero_points),
          quantized.tensor_scale.has_value(),
          power_of_two};
}

std::string Job::recipe_source() const {
  return fmt::format("Recipe{{{}, {}, {}, {}, {}, {}}}", format_source(values), format_source(quantized.data),
                     format_source(quantized.scales), format_source(quantized.zero_points),
                     quantized.tensor_scale.has_value(), power_of_two);
}

PassArguments Job::arguments(Pass pass, Range* ranges) const {
  return {pass, matrices_of(values), matrices_of(quantized), ranges};
}

Place place_of(const Extents& shape) { return {shape.rank() > 2 ? shape[-3] : 1, shape[-2], shape[-1]}; }

Matrices matrices_of(const TensorView& view) {
  const auto stride = [&](int axis) {
    return view.shape.rank() < -axis || view.shape[axis] == 1 ? 0 : view.strides[axis];
  };
  return {view.data, {stride(-3), stride(-2), stride(-1)}};
}

QuantizedMatrices matrices_of(const OperandView& operand) {
  const auto part = [](const std::optional<TensorView>& view) { return view ? matrices_of(*view) : Matrices{}; };
  return {.codes = matrices_of(operand.data),
          .scales = part(operand.scales),
          .zero_points = part(operand.zero_points),
          .tensor_scale = part(operand.tensor_scale),
          .shape = place_of(operand.data.shape),
          .block_rows = operand.block.rows,
          .block_columns = operand.block.columns,
          .blocks = place_of(shape_of_scales(operand.data.shape, operand.block)),
          .order = is_reordered(operand) ? matrices_of(*operand.order) : Matrices{}};
}

bool is_reordered(const OperandView& operand) {
  return operand.order && (operand.order->shape[-2] > 1 || operand.order->shape[-1] > 1);
}

Extents shape_of_scales(const Extents& shape, Block block) {
  Extents counts = shape;
  counts[-2] = block.rows == Block::whole ? 1 : divide_up(shape[-2], block.rows);
  counts[-1] = block.columns == Block::whole ? 1 : divide_up(shape[-1], block.columns);
  return counts;
}

}  // namespace stiletto::quantization
