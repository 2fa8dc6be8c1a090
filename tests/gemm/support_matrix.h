// The cells of docs/support.md: each pair of operand types in each operation. The page and the tests share this list.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "gemm/random_case.h"

namespace stiletto {

struct MatrixRow {
  std::string title;
  Operand a, b;
  DataType d;
  Math math = Math::standard;
};

struct MatrixColumn {
  std::string name;  // Of its test.
  std::string title, meaning;
  std::function<void(RandomCase&)> shape;  // Turns a plain product into this operation.
};

std::span<const MatrixRow> matrix_rows();
std::span<const MatrixColumn> matrix_columns();

// Small, and lying as the fast kernels like it. Its problem may be invalid.
RandomCase cell_of(const MatrixRow& row, const MatrixColumn& column);

}  // namespace stiletto
