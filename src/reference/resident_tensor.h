#pragma once

#include <cstdint>
#include <memory>

#include "reference/matrix.cuh"
#include "stiletto/structure.h"
#include "stiletto/tensor.h"

namespace stiletto::reference {

// A view of any type on any device, made readable on one device as if broadcast to [batch, rows, columns]. Memory that
// lives elsewhere, or not in one piece, is copied once, and copies of this object share it.
class ResidentTensor {
 public:
  ResidentTensor() = default;
  // Throws if the view does not broadcast to `shape`.
  ResidentTensor(const TensorView& view, const Extents& shape, const Pieces& pieces = {}, Device device = {});

  const Format& format() const { return matrix_.format; }

  // Of all the view's axes, where its elements now lie.
  const Extents& strides() const { return strides_; }

  Matrix entry(std::int64_t index) const {
    Matrix matrix = matrix_;
    matrix.first = index * entry_stride_;
    return matrix;
  }

  // On the host. Here a complex element has two columns, as it has in an epilogue's graph.
  double at(std::int64_t index, std::int64_t row, std::int64_t column) const {
    return entry(index).at(row, column >> (matrix_.parts - 1), static_cast<int>(column & (matrix_.parts - 1)));
  }
  u64 code_at(std::int64_t index, std::int64_t row, std::int64_t column) const {
    return entry(index).code_at(row, column >> (matrix_.parts - 1), static_cast<int>(column & (matrix_.parts - 1)));
  }

 private:
  Tensor joined_;
  std::shared_ptr<void> copy_, table_;
  Matrix matrix_;
  Extents strides_;
  std::int64_t entry_stride_ = 0;
};

// Copy between a view with its pieces, and one of that type and shape on the host that has neither those nor an
// interleaved axis.
void join(const TensorView& from, const Pieces& pieces, const TensorView& to);
void spread(const TensorView& from, const TensorView& to, const Pieces& pieces);

}  // namespace stiletto::reference
