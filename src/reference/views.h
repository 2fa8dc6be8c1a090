// From the caller's views to matrices that the reference can read.
#pragma once

#include <cstdint>
#include <span>

#include "reference/matrix.cuh"
#include "stiletto/tensor.h"

namespace stiletto::reference {

// The stride along `axis`, counted from the end, of a view that is broadcast and then read up to `end`.
std::int64_t broadcast_stride(const TensorView& view, int axis, std::int64_t end);

// Empty for a type of more than 16 bits.
std::span<const float> values_by_code(DataType type);

// One entry of a view of rank 0 to 3, broadcast to rows x columns as in NumPy.
TensorView entry_of(const TensorView& view, std::int64_t entry, std::int64_t rows, std::int64_t columns);

// The part of a view that lies under `panel`, once the view is broadcast against the result.
TensorView window_of(const TensorView& view, const Panel& panel);

// Whether neighbours in a column are closer in memory than neighbours in a row.
bool runs_down_columns(const TensorView& view);

// A view of rank 2 made readable on one device. Its elements are copied only if they live elsewhere.
class ResidentMatrix {
 public:
  ResidentMatrix() = default;
  explicit ResidentMatrix(const TensorView& view, Device device = Device::host());

  const Matrix& matrix() const { return matrix_; }
  double at(std::int64_t row, std::int64_t column) const { return matrix_.at(row, column); }

 private:
  Tensor elements_, table_;
  Matrix matrix_;
};

}  // namespace stiletto::reference
