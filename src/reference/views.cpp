#include "reference/views.h"

#include <cstddef>
#include <cstdlib>
#include <iterator>
#include <map>
#include <mutex>
#include <vector>

#include "numeric/scalar.h"
#include "runtime/fail.h"

namespace stiletto::reference {

std::int64_t broadcast_stride(const TensorView& view, int axis, std::int64_t end) {
  if (view.shape.rank() < -axis || view.shape[axis] == 1) return 0;
  if (view.shape[axis] < end)
    fail(Status::invalid_argument,
         "reference: a tensor has length {} along axis {}, but the problem needs at least {}; pass the arguments that "
         "the operation ran with",
         view.shape[axis], axis, end);
  return view.strides[axis];
}

std::span<const float> values_by_code(DataType type) {
  if (bits_of(type) > 16) return {};
  static std::mutex mutex;
  static std::map<DataType, std::vector<float>> tables;
  const std::scoped_lock lock(mutex);
  std::vector<float>& table = tables[type];
  while (table.size() < std::size_t{1} << bits_of(type))
    table.push_back(static_cast<float>(decode(type, table.size())));
  return table;
}

TensorView window_of(const TensorView& view, const Panel& panel) {
  const std::int64_t entry_stride = broadcast_stride(view, -3, panel.entry + 1);
  const std::int64_t row_stride = broadcast_stride(view, -2, panel.first_row + panel.rows);
  const std::int64_t column_stride = broadcast_stride(view, -1, panel.first_column + panel.columns);
  const std::int64_t first =
      panel.entry * entry_stride + panel.first_row * row_stride + panel.first_column * column_stride;
  const bool is_empty = panel.rows == 0 || panel.columns == 0;
  return {.data = is_empty ? nullptr : static_cast<std::byte*>(view.data) + first * (bits_of(view.type) / 8),
          .type = view.type,
          .shape = {panel.rows, panel.columns},
          .strides = {row_stride, column_stride},
          .device = view.device};
}

TensorView entry_of(const TensorView& view, std::int64_t entry, std::int64_t rows, std::int64_t columns) {
  return window_of(view, {.entry = entry, .rows = rows, .columns = columns});
}

bool runs_down_columns(const TensorView& view) {
  return view.shape.rank() > 1 && std::abs(view.strides[-2]) < std::abs(view.strides[-1]);
}

ResidentMatrix::ResidentMatrix(const TensorView& view, Device device) {
  if (view.data == nullptr) return;
  TensorView resident = view;
  if (view.device != device) {
    // The elements travel in the order of memory, and those of a broadcast axis only once.
    const bool by_columns = runs_down_columns(view);
    TensorView distinct = by_columns ? view.transposed() : view;
    for (const int axis : {0, 1})
      if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
    elements_ = Tensor(view.type, distinct.shape, Layout::row_major, device);
    copy(distinct, elements_);
    resident = entry_of(by_columns ? elements_.view().transposed() : elements_.view(), 0, view.shape[0], view.shape[1]);
  }
  const std::span<const float> table = values_by_code(view.type);
  matrix_ = {resident.data, table.data(), bits_of(view.type), resident.strides[0], resident.strides[1]};
  if (device.is_cuda() && !table.empty()) {
    table_ = Tensor(DataType::f32, {std::ssize(table)}, Layout::row_major, device);
    copy(packed_view(table.data(), DataType::f32, {std::ssize(table)}), table_);
    matrix_.values_by_code = static_cast<const float*>(table_.view().data);
  }
}

}  // namespace stiletto::reference
