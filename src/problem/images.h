// The tensors of a convolution, and the matrices that an epilogue takes them for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "problem/contraction.h"
#include "stiletto/convolution.h"
#include "stiletto/tensor.h"

namespace stiletto {

// Where the elements of images, or of a filter, lie. The axes are PyTorch's, with three spatial ones, of which those
// that the convolution lacks come first. The stride is 0 along an axis that has length 1 or is broadcast.
struct Image {
  Extents shape = {}, strides = {};
  Interleave interleave = {};
  bool operator==(const Image&) const = default;
};

// The view has 3 to 5 axes, and broadcasts to `shape`.
Image image_of(const TensorView& view, const Extents& shape);

// Whether the rows are pixels and the columns channels. If not, the rows are filters and the columns their elements.
inline bool has_pixel_rows(ConvKind kind) { return kind != ConvKind::weight_gradient; }

// The matrix's rows and columns, as in Axes.
std::array<std::int64_t, 2> matrix_shape(const Extents& shape, bool pixel_rows);

// Its steps between rows and between columns, if it has such.
std::optional<std::array<std::int64_t, 2>> matrix_steps(const Image& image, bool pixel_rows);

// The way back.
Image image_of_matrix(const Extents& shape, std::array<std::int64_t, 2> steps, bool pixel_rows);

// The shape with D's rank in which a matrix of the epilogue may come, given that of D itself. None if it has no such.
Extents image_shape(std::int64_t rows, std::int64_t columns, Extents d, bool pixel_rows);

// The layout that is nearest to how a view of 3 to 5 axes lies. Only speed depends on the choice.
Layout image_layout_of(const TensorView& view);

}  // namespace stiletto
