// Views of up to three axes as a batch of matrices.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "stiletto/tensor.h"

namespace stiletto {

// The batch, the rows and the columns. An axis that the view lacks has length 1, and one of length 1 has a step of 0.
struct Axes {
  std::array<std::int64_t, 3> extents = {1, 1, 1}, steps = {};
  bool operator==(const Axes&) const = default;
};

// The axis of a matrix that a view of rank 2 or less leaves out, so that those before it move up.
enum class Without { none, rows, columns };

Axes axes_of(const TensorView& view, Without without = Without::none);

// Throws unless the view has from `least` to 3 axes.
void check_rank(std::string_view label, const TensorView& view, int least);

// A layout of matrices: whether its lines are rows, and how many of them are interleaved.
struct MatrixLayout {
  bool is_row_major = true;
  int group = 1;
  bool operator==(const MatrixLayout&) const = default;
};

// Nothing for a layout of images or filters.
std::optional<MatrixLayout> matrix_layout(Layout layout);

// The layout that is interleaved as the view is; or column-major if that gives the view a contiguous axis that
// row-major would not. Only speed depends on the choice.
Layout layout_of(const TensorView& view);

}  // namespace stiletto
