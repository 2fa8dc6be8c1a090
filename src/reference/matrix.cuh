// How the reference reads an operand, on the host and on the GPU alike. Types are data here, so one kernel serves all.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto::reference {

struct Matrix {
  const void* data = nullptr;
  const float* values_by_code = nullptr;  // For types of up to 16 bits.
  int bits = 0;
  i64 row_stride = 0, column_stride = 0;

  double at(i64 row, i64 column) const {
    const i64 index = row * row_stride + column * column_stride;
    if (bits == 8) return values_by_code[static_cast<const u8*>(data)[index]];
    if (bits == 16) return values_by_code[static_cast<const u16*>(data)[index]];
    return bits == 32 ? static_cast<const float*>(data)[index] : static_cast<const double*>(data)[index];
  }
};

// A, or B transposed: its columns run along K.
struct Factor {
  Matrix elements;
  Matrix scales;  // `data` is null if there are none.
  i64 block_rows = 1, block_depth = 1;
  double smallest_normal = 0;

  // Tensor cores align a product by its operands' exponent fields, so a subnormal costs its neighbours as many bits as
  // the smallest normal number does.
  double magnitude_of(double element, double scale) const {
    const double size = element < 0 ? -element : element;
    return (size > 0 && size < smallest_normal ? smallest_normal : size) * (scale < 0 ? -scale : scale);
  }
};

// What the reference knows of one element of A * B, scales included.
struct Sum {
  double value = 0;
  double magnitude = 0;  // The sum of |a * b|.
  double peak = 0;       // The largest |running sum|, looked at after every `peak_interval` terms and after the last.
};

inline constexpr int peak_interval = 128;

// A rectangle of one entry of the result.
struct Panel {
  i64 entry = 0;
  i64 first_row = 0, first_column = 0;
  i64 rows = 0, columns = 0;
};

struct PanelProduct {
  Factor a, b;
  i64 k = 0;
  Panel panel;
  Sum* sums = nullptr;  // Row-major, with the panel's shape.
};

// The GPU kernel's blocks.
inline constexpr int gpu_tile_side = 64, gpu_tile_threads = 256;

}  // namespace stiletto::reference
