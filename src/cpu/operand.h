// An operand of one entry of the batch, and the numbers that it stands for.
#pragma once

#include <optional>

#include "cpu/groups.h"
#include "cpu/matrix.h"

namespace stiletto::cpu {

// One value for each block of so many rows and columns.
struct Blocks {
  Matrix values;
  std::int64_t rows = 1, columns = 1;

  Blocks transposed() const { return {values.transposed(), columns, rows}; }
};

// An element stands for (itself - its zero point) * its scale. Columns run along K until it is transposed.
struct Factor {
  Matrix elements;
  std::optional<Blocks> scales = {}, zero_points = {};
  std::optional<RowIndex> gather = {};
  Wedge nonzero = {};
  std::optional<Windows> windows = {};  // With these, the strides of `elements` mean nothing.

  bool runs_down_columns() const;
  Factor transposed() const;  // It has no gather.
};

// No region whose values are read has more columns.
inline constexpr int max_value_columns = 256;

// Each row of `to` must have room for whole vectors.
template <class Real>
void read_values(const Kernels& kernels, const Factor& from, const Region& region, Rows<Real> to);

// The matrix itself, if it needs no decoding.
template <class Real>
std::optional<Rows<Real>> values_in_place(const Factor& factor) {
  return factor.scales || factor.zero_points || factor.gather || factor.windows ? std::nullopt
                                                                                : as_rows<Real>(factor.elements);
}

// The operands of a tile: its rows are rows of `left`, and its columns are rows of `right`.
struct Factors {
  Factor left, right;
  std::int64_t depth;
};

// Those of all entries of one call.
class Operands {
 public:
  Operands(const Contraction& contraction, const Bindings& bindings);

  Factors of(std::int64_t entry, bool transposed) const;

 private:
  // Where a group of K starts, in the elements and in each kind of block.
  struct Start {
    std::int64_t elements = 0, scales = 0, zero_points = 0;
  };
  struct Group {
    std::int64_t depth;
    Start a, b;
  };

  static Factor factor_of(const Source& source, const Bindings::Operand& pointers, std::int64_t entry, Start start);

  const Contraction& contraction_;
  const Bindings& bindings_;
  std::vector<Group> depth_groups_;
};

}  // namespace stiletto::cpu
