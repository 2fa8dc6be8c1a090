// The engine's one way to memory: a region of any matrix, to or from rows of F32.
#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "problem/contraction.h"

namespace stiletto::cpu {

struct Region {
  std::int64_t row = 0, column = 0;  // Of the first element.
  std::int64_t rows = 0, columns = 0;

  Region transposed() const { return {column, row, columns, rows}; }
};

// One entry of a batch. Offsets count elements.
struct Matrix {
  const void* data = nullptr;
  DataType type = DataType::f32;
  std::int64_t first = 0, row_stride = 0, column_stride = 0;

  static Matrix entry(const Storage& storage, const void* data, std::int64_t batch) {
    return {data, storage.type, batch * storage.batch_stride, storage.row_stride, storage.column_stride};
  }

  Matrix transposed() const { return {data, type, first, column_stride, row_stride}; }
  bool runs_down_columns() const { return row_stride == 1 && column_stride > 1; }
  std::int64_t offset(std::int64_t row, std::int64_t column) const {
    return first + row * row_stride + column * column_stride;
  }
};

// Neither touches anything outside the region, on either side. Writing rounds as `convert` does by default.
void read(const Kernels& kernels, const Matrix& from, const Region& region, FloatRows to);
void write(const Kernels& kernels, FloatRows from, const Matrix& to, const Region& region);

void repeat(float value, std::int64_t count, float* to);

}  // namespace stiletto::cpu
