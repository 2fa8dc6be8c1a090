#include "problem/axes.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

// In the order of the enumeration, which starts with them.
constexpr MatrixLayout matrix_layouts[] = {{true, 1},  {false, 1}, {true, 2},  {true, 4},   {true, 16},  {true, 32},
                                           {true, 64}, {false, 2}, {false, 4}, {false, 16}, {false, 32}, {false, 64}};
static_assert(std::size(matrix_layouts) == static_cast<std::size_t>(Layout::nchw));

}  // namespace

Axes axes_of(const TensorView& view, Without without) {
  const int skipped = view.shape.rank() > 2 || without == Without::none ? -1 : without == Without::rows ? 1 : 2;
  Axes axes;
  for (int from = view.shape.rank() - 1, to = 2; from >= 0 && to >= 0; --to) {
    if (to == skipped) continue;
    axes.extents[to] = view.shape[from];
    if (view.shape[from] != 1) axes.steps[to] = view.strides[from];
    --from;
  }
  return axes;
}

void check_rank(std::string_view label, const TensorView& view, int least) {
  if (view.shape.rank() < least || view.shape.rank() > 3)
    fail(Status::invalid_argument, "{} has shape {}, but it must {}[batch, rows, columns]", label,
         to_string(view.shape), least > 1 ? "be [rows, columns] or " : "have no more axes than ");
}

std::optional<MatrixLayout> matrix_layout(Layout layout) {
  const auto index = static_cast<std::size_t>(layout);
  return index < std::size(matrix_layouts) ? std::optional(matrix_layouts[index]) : std::nullopt;
}

Layout layout_of(const TensorView& view) {
  if (view.shape.rank() < 2 || view.strides.rank() < 2) return Layout::row_major;
  if (const auto [axis, group] = view.interleave; group != 1) {
    const auto* found = std::ranges::find(matrix_layouts, MatrixLayout{axis == view.shape.rank() - 2, group});
    if (found != std::end(matrix_layouts)) return static_cast<Layout>(found - std::begin(matrix_layouts));
  }
  const bool along_rows = view.shape[-1] > 1 && view.strides[-1] == 1;
  const bool along_columns = view.shape[-2] > 1 ? view.strides[-2] == 1 : view.shape[-1] > 1;
  return along_columns && !along_rows ? Layout::column_major : Layout::row_major;
}

}  // namespace stiletto
