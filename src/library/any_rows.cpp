#include "library/any_rows.h"

#include <algorithm>
#include <cstdlib>

#include "quantize/job.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

enum class Kind { values, scales };

std::int64_t pitch_multiple(std::int64_t pitch, std::int64_t tight_pitch, DataType type, Kind kind) {
  if (kind == Kind::values && pitch == tight_pitch) return 1;
  const std::int64_t multiple = kind == Kind::scales ? 4 : std::max(128 / bits_of(type), 1);
  return pitch % multiple == 0 ? multiple : 1;
}

// A view with one value for each row may lack the axis of its columns.
void set_rows(TensorView& view, std::int64_t rows, Kind kind, bool is_vector = false) {
  const int rank = view.shape.rank();
  const int row_axis = rank == 1 || (is_vector && view.shape[-1] != 1) ? rank - 1 : rank - 2;
  // A single row of blocks may have any stride, which says nothing of the next one.
  if (view.shape[row_axis] == 1 && view.strides[row_axis] == 0)
    view.strides[row_axis] = row_axis == rank - 1 ? 1 : std::max<std::int64_t>(view.shape[-1] * view.strides[-1], 1);
  const std::int64_t step = std::abs(view.strides[row_axis]), tight_pitch = step * view.shape[row_axis];
  view.shape[row_axis] = rows;
  if (step == 0) return;

  const auto is_outer = [&](int axis) {
    return axis != row_axis && view.shape[axis] > 1 && std::abs(view.strides[axis]) >= tight_pitch;
  };
  std::int64_t pitch = 0;
  for (int axis = 0; axis < rank; ++axis)
    if (is_outer(axis) && (pitch == 0 || std::abs(view.strides[axis]) < pitch)) pitch = std::abs(view.strides[axis]);
  if (pitch == 0) return;
  const std::int64_t new_pitch = round_up(step * rows, pitch_multiple(pitch, tight_pitch, view.type, kind));
  for (int axis = 0; axis < rank; ++axis)
    if (is_outer(axis))
      view.strides[axis] =
          (view.strides[axis] < 0 ? -new_pitch : new_pitch) * divide_up(std::abs(view.strides[axis]), pitch);
}

void set_rows_of_a(OperandView& a, std::int64_t m) {
  set_rows(a.data, m, Kind::values);
  for (std::optional<TensorView>* part : {&a.scales, &a.zero_points})
    if (*part) set_rows(**part, quantization::shape_of_scales(a.data.shape, a.block)[-2], Kind::scales);
}

void set_rows_of_outputs(GemmArguments& arguments, GemmProblem problem, std::int64_t m) {
  problem.m = m;
  const std::vector<OutputDescription> outputs = outputs_of(problem);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const OutputDescription& output = outputs[index];
    const Kind kind = index > 0 && outputs[index - 1].scale_block ? Kind::scales : Kind::values;
    if (output.has_row_axis)
      set_rows(index == 0 ? arguments.d : arguments.extra_outputs[index - 1], output.rows, kind, output.columns == 1);
  }
}

// The tensors have outgrown their memory, so at their own addresses they would seem to overlap.
void spread_out(GemmArguments& arguments) {
  constexpr std::uintptr_t room = std::uintptr_t{1} << 48;
  std::uintptr_t start = 0;
  const auto move = [&](TensorView& view) {
    start += room;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
    view.data = reinterpret_cast<void*>(start + reinterpret_cast<std::uintptr_t>(view.data) % 256);
  };
  for (OperandView* operand : {&arguments.a, &arguments.b}) {
    move(operand->data);
    for (std::optional<TensorView>* part : {&operand->scales, &operand->zero_points, &operand->tensor_scale})
      if (*part) move(**part);
  }
  if (arguments.c) move(*arguments.c);
  for (auto& [name, input] : arguments.inputs)
    if (auto* view = std::get_if<TensorView>(&input)) move(*view);
  move(arguments.d);
  std::ranges::for_each(arguments.extra_outputs, move);
}

}  // namespace

GemmArguments with_rows(GemmArguments example, const GemmProblem& problem, std::int64_t m) {
  if (problem.has_product) set_rows_of_a(example.a, m);
  if (problem.c && example.beta != 0) set_rows(*example.c, m, Kind::values);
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
