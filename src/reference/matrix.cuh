// How the reference reads a tensor, on the host and on the GPU alike. Types are data here, so one kernel serves all.
#pragma once

#include "numeric/codes.cuh"

namespace stiletto::reference {

// One entry of a batch.
struct Matrix {
  const void* data = nullptr;
  const float* values_by_code = nullptr;  // For types of up to 16 bits.
  Format format;
  int parts = 1;  // 2 for complex numbers.
  i64 first = 0, row_stride = 0, column_stride = 0;

  bool exists() const { return data != nullptr; }

  u64 code_at(i64 row, i64 column, int part = 0) const {
    return load_code(format.bits, data, (first + row * row_stride + column * column_stride) * parts + part);
  }

  // Part 1 is the imaginary one.
  double at(i64 row, i64 column, int part = 0) const {
    if (part >= parts) return 0;
    const u64 code = code_at(row, column, part);
    if (values_by_code != nullptr) return values_by_code[code];
    if (format.is_float()) {
      if (format.bits == 64) return __builtin_bit_cast(double, code);
      return __builtin_bit_cast(float, static_cast<u32>(code >> format.padding_bits << format.padding_bits));
    }
    if (!format.is_signed) return static_cast<double>(code);
    return static_cast<double>(format.bits == 32 ? static_cast<int>(code) : static_cast<i64>(code));
  }

  Matrix transposed() const { return {data, values_by_code, format, parts, first, column_stride, row_stride}; }
};

}  // namespace stiletto::reference
