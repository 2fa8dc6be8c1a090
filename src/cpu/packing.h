// Packing decodes and scales a block of an operand once, into the F32 form that Kernels::multiply reads many times.
#pragma once

#include <optional>

#include "cpu/matrix.h"

namespace stiletto::cpu {

// No block that is packed has more columns.
inline constexpr int max_block_columns = 256;

// Element (i, j) stands for itself times scale (i / block_rows, j / block_columns).
struct ScaledMatrix {
  Matrix elements;
  std::optional<Matrix> scales;
  std::int64_t block_rows = 1, block_columns = 1;

  static ScaledMatrix entry(const Source& source, const Bindings::Operand& operand, std::int64_t batch);
  ScaledMatrix transposed() const;
};

// Rows that lie packed_row_pitch apart.
void pack_rows(const Kernels& kernels, const ScaledMatrix& from, const Region& region, float* to);

// Panels of kernels.panel_columns columns, one after the other, each with all the region's rows. The last is padded
// with zeros.
void pack_panels(const Kernels& kernels, const ScaledMatrix& from, const Region& region, float* to);

}  // namespace stiletto::cpu
