// What every operation is lowered to, and all that an engine sees:
//
//   outputs(batch, i, j) = epilogue( sum over l of a(batch, i, l) * b(batch, j, l) )
//
// B is held transposed, so that the two operands are alike. Alpha, beta, C and the F32 scales of a whole row,
// column or tensor are nodes of the epilogue by now. If it has no accumulator, the operands mean nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "epilogue/graph.h"
#include "stiletto/data_type.h"

namespace stiletto {

// Where the element (batch, row, column) lies. Strides count elements; they are 0 along an axis that is broadcast, and
// may be negative. Along a matrix axis of length 1 they are those of a packed matrix in the problem's layout, and the
// batch stride of a single entry is 0.
struct Storage {
  DataType type = DataType::f32;
  std::int64_t batch_stride = 0, row_stride = 0, column_stride = 0;
  int alignment = 16;  // Of the first element, in bytes, up to 16. At least that of the type.
  bool operator==(const Storage&) const = default;
};

// Element (i, l) of an operand is multiplied by scale (i / block_rows, l / block_depth). Either may be Block::whole.
struct Scales {
  Storage storage;
  std::int64_t block_rows = 1, block_depth = 1;
  bool operator==(const Scales&) const = default;
};

// An operand, whose columns run along K.
struct Source {
  Storage storage;
  std::optional<Scales> scales = {};
  std::optional<Scales> zero_points = {};  // Subtracted before any scale is applied.
  bool operator==(const Source&) const = default;
};

struct Contraction {
  std::int64_t batch_count = 1, m = 0, n = 0, k = 0;
  Source a, b;
  bool fast_accumulation = false;
  bool batch_invariant = false;
  epilogue::Graph epilogue;
  std::vector<Storage> inputs;   // One for each of the epilogue's; unused for one that is passed by value.
  std::vector<Storage> outputs;  // Likewise. Only the first may be the very memory of C.
  bool operator==(const Contraction&) const = default;
};

// The pointers and numbers of one call, in the shape of its contraction.
struct Bindings {
  struct Operand {
    const void* data = nullptr;
    const void* scales = nullptr;
    const void* zero_points = nullptr;
  };
  struct Input {
    const void* data = nullptr;
    double value = 0;
  };

  Operand a, b;
  std::vector<Input> inputs;
  std::vector<void*> outputs;
};

}  // namespace stiletto
