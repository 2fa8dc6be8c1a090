#include "problem/images.h"

#include <cstdlib>

#include "problem/convolution.h"

namespace stiletto {
namespace {

// The spatial axes count with the rows or with the columns. Within either they vary faster than the first axis and
// slower than the channels. `visit` gets each axis, the fastest first, and 0 if it is of the rows or 1 of the columns.
template <class Visit>
void for_each_axis(int rank, bool pixel_rows, const Visit& visit) {
  visit(1, 1);
  for (int axis = rank - 1; axis >= 2; --axis) visit(axis, pixel_rows ? 0 : 1);
  visit(0, 0);
}

}  // namespace

Image image_of(const TensorView& view, const Extents& shape) {
  Image image{{1, 1, 1, 1, 1}, {0, 0, 0, 0, 0}};
  for (int from = 0; from < shape.rank(); ++from) {
    const int to = from < 2 ? from : from + 5 - shape.rank();
    image.shape[to] = shape[from];
    if (view.shape[from] <= 1) continue;
    image.strides[to] = view.strides[from];
    if (view.interleave.group == 1 || view.interleave.axis != from) continue;
    if (view.shape[from] > view.interleave.group)
      image.interleave = {to, view.interleave.group};
    else
      image.strides[to] = 1;
  }
  return image;
}

std::array<std::int64_t, 2> matrix_shape(const Extents& shape, bool pixel_rows) {
  std::array<std::int64_t, 2> extents = {1, 1};
  for_each_axis(shape.rank(), pixel_rows, [&](int axis, int side) { extents[side] *= shape[axis]; });
  return extents;
}

std::optional<std::array<std::int64_t, 2>> matrix_steps(const Image& image, bool pixel_rows) {
  std::array<std::int64_t, 2> steps = {}, extents = {1, 1};
  bool is_matrix = image.interleave.group == 1;
  for_each_axis(5, pixel_rows, [&](int axis, int side) {
    if (image.shape[axis] <= 1) return;
    if (extents[side] == 1) steps[side] = image.strides[axis];
    is_matrix =
        is_matrix && image.strides[axis] % extents[side] == 0 && image.strides[axis] / extents[side] == steps[side];
    extents[side] *= image.shape[axis];
  });
  return is_matrix ? std::optional(steps) : std::nullopt;
}

Image image_of_matrix(const Extents& shape, std::array<std::int64_t, 2> steps, bool pixel_rows) {
  Image image{shape, shape};
  for_each_axis(5, pixel_rows, [&](int axis, int side) {
    image.strides[axis] = shape[axis] > 1 ? steps[side] : 0;
    steps[side] *= shape[axis];
  });
  return image;
}

Extents image_shape(std::int64_t rows, std::int64_t columns, Extents d, bool pixel_rows) {
  const std::array<std::int64_t, 2> wanted = {rows, columns}, whole = matrix_shape(d, pixel_rows);
  const int plain_side = pixel_rows ? 1 : 0;  // It is a single axis, and so may have any length.
  bool exists = true;
  for_each_axis(d.rank(), pixel_rows, [&](int axis, int side) {
    if (wanted[side] == whole[side]) return;
    exists = exists && (side == plain_side || wanted[side] == 1);
    d[axis] = wanted[side];
  });
  return exists ? d : Extents{};
}

Layout image_layout_of(const TensorView& view) {
  const int rank = view.shape.rank();
  if (view.strides.rank() != rank) return channels_last(rank);
  if (const auto [axis, group] = view.interleave; rank == 4 && axis == 1 && (group == 32 || group == 64)) {
    if (view.strides[0] == group) return group == 32 ? Layout::c32rsk32 : Layout::c64rsk64;
    return group == 32 ? Layout::nc32hw32 : Layout::nc64hw64;
  }
  for (int axis = 2; axis < rank && view.shape[1] > 1; ++axis)
    if (view.shape[axis] > 1 && std::abs(view.strides[axis]) < std::abs(view.strides[1]))
      return rank == 3 ? Layout::row_major : rank == 4 ? Layout::nchw : Layout::ncdhw;
  return channels_last(rank);
}

}  // namespace stiletto
