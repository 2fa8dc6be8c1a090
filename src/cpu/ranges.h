// Parts of an axis, and of a matrix.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "stiletto/structure.h"

namespace stiletto::cpu {

struct Range {
  std::int64_t first = 0, count = 0;

  // Empty unless `end` is the greater.
  static Range between(std::int64_t first, std::int64_t end) { return {first, std::max<std::int64_t>(end - first, 0)}; }

  std::int64_t end() const { return first + count; }
  // Up to `limit` of it, from `start` on.
  Range piece(std::int64_t start, std::int64_t limit) const { return {start, std::min(limit, end() - start)}; }
  bool operator==(const Range&) const = default;
};

// The blocks of that length which the elements, at least one, lie in.
inline Range blocks_of(Range elements, std::int64_t block) {
  return Range::between(elements.first / block, (elements.end() - 1) / block + 1);
}

struct Region {
  std::int64_t row = 0, column = 0;  // Of the first element.
  std::int64_t rows = 0, columns = 0;

  static Region of(Range rows, Range columns) { return {rows.first, columns.first, rows.count, columns.count}; }

  Range row_range() const { return {row, rows}; }
  Range column_range() const { return {column, columns}; }
  Region transposed() const { return {column, row, columns, rows}; }
};

// The part of a matrix that matters: all of it, or a triangle in which element (i, j) counts as
// (i >> row_shift, j >> column_shift).
struct Wedge {
  std::optional<Triangle> triangle = {};
  int row_shift = 0, column_shift = 0;

  Wedge transposed() const {
    if (!triangle) return {};
    return {triangle == Triangle::lower ? Triangle::upper : Triangle::lower, column_shift, row_shift};
  }

  // Those of `columns` that matter in any of `rows`.
  Range trim(Range rows, Range columns) const {
    if (!triangle) return columns;
    if (triangle == Triangle::upper)
      return Range::between(std::max(columns.first, rows.first >> row_shift << column_shift), columns.end());
    return Range::between(columns.first,
                          std::min(columns.end(), (((rows.end() - 1) >> row_shift) + 1) << column_shift));
  }

  bool meets(Range rows, Range columns) const { return trim(rows, columns).count > 0; }
  bool covers(Range rows, Range columns) const {
    return trim({rows.first, 1}, columns) == columns && trim({rows.end() - 1, 1}, columns) == columns;
  }
};

}  // namespace stiletto::cpu
