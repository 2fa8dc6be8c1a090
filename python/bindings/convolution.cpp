#include "convolution.h"

#include <algorithm>
#include <limits>
#include <span>
#include <tuple>

#include "problem/convolution.h"
#include "problem/images.h"
#include "problem/names.h"
#include "values.h"

namespace stiletto::python {
namespace {

constexpr std::pair<std::string_view, bool> keeps_size[] = {{"same", true}, {"valid", false}};

constexpr int first_spatial_axis = 2;

bool is_sequence(nb::handle value) { return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()); }

// One entry stands for every axis.
nb::object entry_for(nb::handle value, std::string_view name, int axis, int axes) {
  if (!is_sequence(value)) return nb::borrow(value);
  const std::size_t count = nb::len(value);
  if (count != 1 && std::cmp_not_equal(count, axes))
    fail(Status::invalid_argument, "{} has {} entries, but the number of spatial axes is {}; give one, or one for each",
         name, count, axes);
  return value[count == 1 ? 0 : axis];
}

std::pair<int, int> sides_of(nb::handle padding) {
  if (!is_sequence(padding)) return {count_of(padding, "padding"), count_of(padding, "padding")};
  if (nb::len(padding) != 2)
    fail(Status::invalid_argument, "the padding of an axis has {} entries; give (before, after)", nb::len(padding));
  return {count_of(padding[0], "padding"), count_of(padding[1], "padding")};
}

// From the first of so many points to the last. The library refuses any that are too many to multiply.
std::int64_t distance(std::int64_t points, std::int64_t step) {
  return std::clamp<std::int64_t>(points - 1, 0, std::numeric_limits<int>::max()) * step;
}

void check_operands(const ArrayOperand& a, const ArrayOperand& b) {
  for (const ArrayOperand* operand : {&a, &b})
    if (operand->scales || operand->positions || operand->data.is_planar)
      fail_type(
          "{} is not a plain array, which a convolution needs; put scales into alpha or the epilogue, and give "
          "out_dtype",
          operand->data.label.first);
  if (a.data.rank() != b.data.rank() || a.data.rank() < 3 || a.data.rank() > 5)
    fail(Status::invalid_argument,
         "{} has shape {} and {} has shape {}; give both two leading axes and the same 1, 2 or 3 spatial ones, as in "
         "[N, C, H, W] and [K, C / groups, R, S]",
         a.data.label.text(), to_string(a.shape()), b.data.label.text(), to_string(b.shape()));
}

Extents extents_of(const Array& array) {
  std::int64_t lengths[Extents::max_rank];
  std::ranges::transform(array.axes, lengths, &Axis::length);
  return Extents(std::span(lengths, array.axes.size()));
}

// With one channel or one pixel, an image has them last as much as first.
bool has_channels_first(const Array& image) {
  const auto is_long = [](const Axis& axis) { return axis.length > 1; };
  return is_long(image.axes[1]) && image.axes[1].stride != 1 &&
         std::any_of(image.axes.begin() + first_spatial_axis, image.axes.end(), is_long);
}

}  // namespace

TensorNames CallConvolution::names(nb::handle arguments) {
  return tensor_names(enumerator_of<ConvKind>(arguments[0], "kind", conv_kind_names));
}

CallConvolution::CallConvolution(nb::handle arguments, const ArrayOperand& a, const ArrayOperand& b) {
  check_operands(a, b);
  auto& [kind, x, w, window] = geometry;
  Entries entries(arguments, 9);
  kind = enumerator_of<ConvKind>(entries.take(), "kind", conv_kind_names);
  const nb::handle size = entries.take(), stride = entries.take(), padding = entries.take(), dilation = entries.take();
  window.groups = count_of(entries.take(), "groups", 1);
  window.flips_filter = flag_of(entries.take(), "flips_filter");
  window.path = enumerator_of<ConvPath>(entries.take(), "path", conv_path_names);
  const Array& image = kind == ConvKind::weight_gradient ? b.data : a.data;
  const nb::handle channels_last = entries.take();
  has_channels_last = channels_last.is_none() ? !has_channels_first(image) : flag_of(channels_last, "channels_last");

  x = extents_of(image);
  w = extents_of(b.data);
  if (kind == ConvKind::data_gradient) x[1] = distance(w[1], window.groups) + (w[1] == 0 ? 0 : window.groups);
  if (kind == ConvKind::weight_gradient) {
    w[0] = a.data.axes[1].length;
    w[1] = x[1] / window.groups;
  }

  const int axes = x.rank() - first_spatial_axis;
  const bool is_named = PyUnicode_Check(padding.ptr()), is_same = is_named && choice_of(padding, "padding", keeps_size);
  constexpr std::int64_t zeros[Extents::max_rank] = {};
  window.stride = window.dilation = window.padding = window.padding_after = Extents(std::span(zeros, axes));
  for (int axis = 0; axis < axes; ++axis) {
    const auto entry = [&](nb::handle value, std::string_view name) { return entry_for(value, name, axis, axes); };
    std::int64_t &length = x[first_spatial_axis + axis], &taps = w[first_spatial_axis + axis];
    std::int64_t &before = window.padding[axis], &after = window.padding_after[axis];
    const std::int64_t step = window.stride[axis] = count_of(entry(stride, "stride"), "stride", 1);
    window.dilation[axis] = count_of(entry(dilation, "dilation"), "dilation", 1);
    if (!is_named) std::tie(before, after) = sides_of(entry(padding, "padding"));
    if (kind == ConvKind::weight_gradient) taps = count_of(entry(size, "size"), "size");
    const std::int64_t reach = distance(taps, window.dilation[axis]) + 1;
    if (kind == ConvKind::data_gradient && size.is_none()) {
      length = distance(length, step) + (is_same ? step : reach - before - after);
      if (length < 0)
        fail(Status::invalid_argument,
             "padding is ({}, {}) along spatial axis {}, but dy and w reach only {} pixels there; use less padding",
             before, after, axis, length + before + after);
    } else if (kind == ConvKind::data_gradient) {
      length = count_of(entry(size, "size"), "size");
    }
    if (!is_same) continue;
    const std::int64_t total = std::max<std::int64_t>(reach - 1 - (length - 1) % step, 0);
    before = total / 2;
    after = total - before;
  }
}

void CallConvolution::align(Array& array) const {
  if (array.rank() > geometry.x.rank())
    fail(Status::invalid_argument, "{} has shape {}, but the result has shape {}; it must broadcast to that",
         array.label.text(), to_string(array.shape()), to_string(result_shape()));
  if (array.rank() > 2) array.axes.insert(array.axes.begin(), geometry.x.rank() - array.rank(), Axis{});
}

void CallConvolution::expand(Array& c) const {
  align(c);
  Shape shape = result_shape();
  if (c.rank() <= 2) {
    const auto [rows, columns] = matrix_shape(Extents(shape), has_pixel_rows(geometry.kind));
    shape = {rows, columns};
    c.axes = {c.axis(-2), c.axis(-1)};
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (c.axes[axis].length == 1) c.axes[axis] = {shape[axis], 0};
}

Shape CallConvolution::result_shape() const {
  const Extents shape = shapes_of(geometry).d;
  return {shape.begin(), shape.end()};
}

std::optional<Shape> CallConvolution::image_of(std::int64_t rows, std::int64_t columns) const {
  const Extents shape = image_shape(rows, columns, shapes_of(geometry).d, has_pixel_rows(geometry.kind));
  return shape.rank() == 0 ? std::nullopt : std::optional(Shape(shape.begin(), shape.end()));
}

Shape CallConvolution::result_strides(const Shape& shape) const {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  const auto place = [&](std::size_t axis) {
    strides[axis] = std::exchange(stride, stride * std::max<std::int64_t>(shape[axis], 1));
  };
  if (has_channels_last) place(1);
  for (std::size_t axis = shape.size(); axis-- > 0;)
    if (axis != 1 || !has_channels_last) place(axis);
  return strides;
}

}  // namespace stiletto::python
