#include "problem/axes.h"

#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto {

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

Layout layout_of(const TensorView& view) {
  if (view.shape.rank() < 2 || view.strides.rank() < 2) return Layout::row_major;
  const bool along_rows = view.shape[-1] > 1 && view.strides[-1] == 1;
  const bool along_columns = view.shape[-2] > 1 ? view.strides[-2] == 1 : view.shape[-1] > 1;
  return along_columns && !along_rows ? Layout::column_major : Layout::row_major;
}

}  // namespace stiletto
