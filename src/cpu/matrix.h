// The engine's one way to memory: a region of any matrix, to or from rows of F32 or F64.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cpu/kernels.h"
#include "cpu/prefetch.h"
#include "cpu/ranges.h"
#include "problem/contraction.h"

namespace stiletto::cpu {

template <class Real>
inline constexpr DataType type_of = sizeof(Real) == sizeof(double) ? DataType::f64 : DataType::f32;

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
  std::uintptr_t address(std::int64_t row, std::int64_t column, int bits) const {
    return address_of(data, offset(row, column) * bits / 8);
  }
};

// The matrix itself, if it is rows of that type.
template <class Real>
std::optional<Rows<Real>> as_rows(const Matrix& matrix) {
  if (matrix.type != type_of<Real> || matrix.column_stride != 1 || address_of(matrix.data) % sizeof(Real) != 0)
    return std::nullopt;
  return Rows<Real>{static_cast<Real*>(const_cast<void*>(matrix.data)) + matrix.first, matrix.row_stride};
}

// Neither touches anything outside the region, on either side. Writing rounds as `convert` does by default.
template <class Real>
void read(const Kernels& kernels, const Matrix& from, const Region& region, Rows<Real> to);
template <class Real>
void write(const Kernels& kernels, Rows<Real> from, const Matrix& to, const Region& region);

// The same for `count` neighbours, from element `first` of an array on.
void read_run(DataType type, const void* from, std::int64_t first, std::int64_t count, float* to);
void read_run(DataType type, const void* from, std::int64_t first, std::int64_t count, double* to);

template <class Value>
void repeat(Value value, std::int64_t count, Value* to) {
  // At -O2, compilers vectorise only loops of a known length.
  for (; count >= max_lanes; count -= max_lanes) to = std::fill_n(to, max_lanes, value);
  std::fill_n(to, count, value);
}

// Rounds the count up to a multiple of max_lanes.
template <class From, class To>
void cast_lanes(const From* __restrict from, std::int64_t count, To* __restrict to) {
  for (std::int64_t first = 0; first < count; first += max_lanes)
    for (int lane = 0; lane < max_lanes; ++lane) to[first + lane] = static_cast<To>(from[first + lane]);
}

}  // namespace stiletto::cpu
