#include "library/any_rows.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "quantize/job.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

enum class Kind { values, scales };

// What the stride of an axis is rounded up to, judging by the example's, which steps over `span` elements.
std::int64_t padding_of(std::int64_t stride, std::int64_t span, DataType type, bool is_column_of_scales) {
  if (stride == span && !is_column_of_scales) return 1;
  const std::int64_t multiple = is_column_of_scales ? 4 : std::max(128 / bits_of(type), 1);
  return stride % multiple == 0 ? multiple : 1;
}

// A view with one value for each row may lack the axis of its columns.
void set_rows(TensorView& view, std::int64_t rows, Kind kind, bool is_vector = false) {
  const int last = std::max(view.shape.rank(), 1) - 1;
  const int row_axis = last == 0 || (is_vector && view.shape[last] != 1) ? last : last - 1;
  // A single row of blocks may have any stride, which says nothing of the next one.
  if (view.shape[row_axis] == 1 && view.strides[row_axis] == 0)
    view.strides[row_axis] = row_axis == last ? 1 : std::max<std::int64_t>(view.shape[last] * view.strides[last], 1);
  const std::int64_t step = std::abs(view.strides[row_axis]);
  const int group = view.interleave.axis == row_axis ? view.interleave.group : 1;
  std::int64_t span = step * divide_up(std::exchange(view.shape[row_axis], rows), group);
  std::int64_t new_span = step * divide_up(rows, group);
  if (step == 0) return;

  std::vector<int> outer_axes;
  for (int axis = 0; axis <= last; ++axis)
    if (axis != row_axis && view.shape[axis] > 1 && std::abs(view.strides[axis]) >= span) outer_axes.push_back(axis);
  std::ranges::sort(outer_axes, {}, [&](int axis) { return std::abs(view.strides[axis]); });
  for (const int axis : outer_axes) {
    const std::int64_t stride = std::abs(view.strides[axis]);
    const std::int64_t new_stride =
        round_up(new_span, padding_of(stride, span, view.type, kind == Kind::scales && axis == last));
    view.strides[axis] = view.strides[axis] < 0 ? -new_stride : new_stride;
    span = stride * view.shape[axis];
    new_span = new_stride * view.shape[axis];
  }
}

void set_rows_of_a(OperandView& a, std::int64_t m) {
  set_rows(a.data, m, Kind::values);
  if (a.positions) set_rows(*a.positions, m, Kind::scales);
  for (std::optional<TensorView>* part : {&a.scales, &a.zero_points})
    if (*part) set_rows(**part, quantization::shape_of_scales(a.data.shape, a.block)[-2], Kind::scales);
}

void set_rows_of_outputs(GemmArguments& arguments, GemmProblem problem, std::int64_t m) {
  problem.m = m;
  const std::vector<OutputDescription> outputs = outputs_of(problem);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const OutputDescription& output = outputs[index];
    const Kind kind = index > 0 && outputs[index - 1].scale_block ? Kind::scales : Kind::values;
    const bool is_scattered = arguments.scatter && !output.has_batch_axis;
    if (output.has_row_axis && !is_scattered)
      set_rows(index == 0 ? arguments.d : arguments.extra_outputs[index - 1], output.rows, kind, output.columns == 1);
  }
}

// The tensors have outgrown their memory, so at their own addresses they would seem to overlap.
void spread_out(GemmArguments& arguments) {
  constexpr std::uintptr_t room = std::uintptr_t{1} << 48;
  std::uintptr_t start = 0;
  const auto moved = [&](const void* data) {
    start += room;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
    return reinterpret_cast<void*>(start + reinterpret_cast<std::uintptr_t>(data) % 256);
  };
  const auto move = [&](TensorView& view) { view.data = moved(view.data); };
  for (OperandView* operand : {&arguments.a, &arguments.b}) {
    move(operand->data);
    for (std::optional<TensorView>* part :
         {&operand->scales, &operand->zero_points, &operand->tensor_scale, &operand->order, &operand->positions})
      if (*part) move(**part);
  }
  for (std::optional<TensorView>* part : {&arguments.c, &arguments.groups, &arguments.gather, &arguments.scatter})
    if (*part) move(**part);
  for (Pieces* pieces : {&arguments.a.pieces, &arguments.b.pieces, &arguments.c_pieces, &arguments.d_pieces})
    if (pieces->imaginary != nullptr) pieces->imaginary = moved(pieces->imaginary);
  for (auto& [name, input] : arguments.inputs)
    if (auto* view = std::get_if<TensorView>(&input)) move(*view);
  move(arguments.d);
  std::ranges::for_each(arguments.extra_outputs, move);
}

}  // namespace

GemmArguments with_rows(GemmArguments example, const GemmProblem& problem, std::int64_t m) {
  if (problem.has_product && !example.gather) set_rows_of_a(example.a, m);
  for (std::optional<TensorView>* indices : {&example.gather, &example.scatter})
    if (*indices) set_rows(**indices, m, Kind::values, true);
  if (problem.groups && problem.groups->kind == Grouping::row_labels) set_rows(*example.groups, m, Kind::values, true);
  if (problem.c && example.beta != 0.0) set_rows(*example.c, m, Kind::values);
  for (const EpilogueInput& input : problem.inputs) {
    const bool is_vector = input.shape == InputShape::per_row;
    if (is_vector || input.shape == InputShape::full)
      set_rows(std::get<TensorView>(example.inputs.at(input.name)), m, Kind::values, is_vector);
  }
  set_rows_of_outputs(example, problem, m);
  spread_out(example);
  return example;
}

}  // namespace stiletto
