#include "reference/convolution.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <variant>

namespace stiletto::reference {
namespace {

SpatialAxis axis_of(const Convolution& convolution, int index) {
  const ConvWindow& window = convolution.window;
  const auto given = [index](const Extents& values, i64 otherwise) -> i64 {
    return values.rank() == 0 ? otherwise : values[index];
  };
  SpatialAxis axis = {.x_length = convolution.x[2 + index],
                      .taps = convolution.w[2 + index],
                      .stride = given(window.stride, 1),
                      .dilation = given(window.dilation, 1),
                      .padding = given(window.padding, 0)};
  const i64 last_pixel = axis.x_length - 1 + given(window.padding_after, axis.padding);
  const i64 last_of_first_window = (axis.taps - 1) * axis.dilation - axis.padding;
  axis.y_length = (last_pixel - last_of_first_window) / axis.stride + 1;
  return axis;
}

Extents y_shape(const Convolution& convolution) {
  Extents shape = convolution.x;
  shape[1] = convolution.w[0];
  for (int axis = 2; axis < shape.rank(); ++axis) shape[axis] = axis_of(convolution, axis - 2).y_length;
  return shape;
}

Extents d_shape(const Convolution& convolution) {
  if (convolution.kind == ConvKind::forward) return y_shape(convolution);
  return convolution.kind == ConvKind::data_gradient ? convolution.x : convolution.w;
}

using Axes = std::vector<int>;  // The fastest comes first.

std::int64_t length_of(const TensorView& view, const Axes& axes) {
  std::int64_t length = 1;
  for (const int axis : axes) length *= view.shape[axis];
  return length;
}

// The one stride that walks along all these axes, if there is one.
std::optional<std::int64_t> common_stride(const TensorView& view, const Axes& axes) {
  std::int64_t stride = 0, length = 1;
  for (const int axis : axes) {
    if (view.shape[axis] == 1) continue;
    if (length == 1) stride = view.strides[axis];
    if (view.strides[axis] != stride * length) return std::nullopt;
    length *= view.shape[axis];
  }
  return stride;
}

// A view that varies along some of the axes is repeated along the others.
void broadcast(TensorView& view, const Axes& axes, const Extents& shape) {
  if (length_of(view, axes) == 1) return;
  for (const int axis : axes) {
    if (view.shape[axis] != 1 || shape[axis] == 1) continue;
    view.shape[axis] = shape[axis];
    view.strides[axis] = 0;
    if (view.interleave.axis == axis) view.interleave = {};
  }
}

}  // namespace

Extents operand_shape(const Convolution& convolution, Which which) {
  if (which == Which::a) return convolution.kind == ConvKind::forward ? convolution.x : y_shape(convolution);
  return convolution.kind == ConvKind::weight_gradient ? convolution.x : convolution.w;
}

Image image_of(const Convolution& convolution, Which which, const Extents& strides) {
  using enum Image::Reading;
  constexpr Image::Reading readings[][2] = {{x_for_y, w_for_y}, {dy_for_dx, w_for_dx}, {dy_for_dw, x_for_dw}};
  Image image;
  image.reading = readings[static_cast<int>(convolution.kind)][static_cast<int>(which)];
  const int rank = convolution.x.rank() - 2;
  for (int index = 0; index < rank; ++index) {
    SpatialAxis& axis = image.axes[3 - rank + index];
    axis = axis_of(convolution, index);
    axis.memory_stride = strides[2 + index];
  }
  image.outer_stride = strides[0];
  image.channel_stride = strides[1];
  image.x_channels = convolution.w[1];
  image.y_channels = convolution.w[0] / convolution.window.groups;
  image.flips_filter = convolution.window.flips_filter;
  return image;
}

MatrixArguments::MatrixArguments(const GemmProblem& problem, const GemmArguments& arguments)
    : problem_(problem), arguments_(arguments) {
  arguments_.d = as_matrix(arguments.d);
  for (TensorView& output : arguments_.extra_outputs) output = as_matrix(output);
  output_copies_ = copies_.size();
  if (arguments.c && arguments.beta != 0.0) arguments_.c = as_matrix(*arguments.c);
  for (auto& [name, input] : arguments_.inputs)
    if (auto* view = std::get_if<TensorView>(&input)) *view = as_matrix(*view);
}

TensorView MatrixArguments::as_matrix(const TensorView& view) {
  if (!problem_.convolution || view.shape.rank() != problem_.convolution->x.rank()) return view;
  Axes rows, columns = {1};
  for (int axis = view.shape.rank() - 1; axis >= 2; --axis)
    (problem_.convolution->kind == ConvKind::weight_gradient ? columns : rows).push_back(axis);
  rows.push_back(0);

  TensorView image = view;
  for (const Axes* axes : {&rows, &columns}) broadcast(image, *axes, d_shape(*problem_.convolution));
  const Extents shape = {length_of(image, rows), length_of(image, columns)};
  const auto row_stride = common_stride(image, rows), column_stride = common_stride(image, columns);
  if (row_stride && column_stride && image.interleave.group == 1)
    return {image.data, image.type, shape, {*row_stride, *column_stride}, image.device};

  const TensorView matrix = memory_.emplace_back(image.type, shape);
  TensorView in_order = {matrix.data, image.type, image.shape, image.shape};
  std::int64_t stride = 1;
  for (const Axes* axes : {&columns, &rows})
    for (const int axis : *axes)
      in_order.strides[axis] = std::exchange(stride, stride * std::max<std::int64_t>(image.shape[axis], 1));
  copy(image, in_order);
  copies_.emplace_back(image, in_order);
  return matrix;
}

void MatrixArguments::write_back() const {
  for (std::size_t index = 0; index < output_copies_; ++index) copy(copies_[index].second, copies_[index].first);
}

}  // namespace stiletto::reference
