// Which rows, or which part of K, each entry of a batch has.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/ranges.h"
#include "problem/contraction.h"

namespace stiletto::cpu {

// A RowMap with its memory.
struct RowIndex {
  RowMap map;
  const void* data = nullptr;

  std::optional<std::int64_t> operator[](std::int64_t row) const;  // Nothing if it names no row.
};

// An entry of the batch, and a part of the axis that the groups divide.
struct Span {
  std::int64_t entry = 0;
  Range range;
};

// In the order of the axis, which has `extent` elements. Under labels an entry may have any number; otherwise it has
// one, which may be empty.
std::vector<Span> read_spans(const GroupTable& groups, const void* table, std::int64_t entries, std::int64_t extent);

// The size of the fewest equal parts of at most `limit`, rounded up to whole units.
std::int64_t even_part(std::int64_t length, std::int64_t limit, std::int64_t unit);

// The rows of all entries, cut into even parts. Without spans, every entry has all `rows`.
class Shelves {
 public:
  struct Shelf {
    std::int64_t entry;
    Range rows;
    bool is_whole;  // Whether it is all of its span.
  };

  Shelves(const std::vector<Span>* spans, std::int64_t entries, std::int64_t rows, std::int64_t limit,
          std::int64_t unit);

  std::int64_t count() const { return count_; }
  std::int64_t height() const { return height_; }  // Of the highest.
  std::int64_t total_rows() const { return total_rows_; }
  Shelf operator[](std::int64_t index) const;

 private:
  std::vector<Shelf> listed_;
  std::int64_t rows_, height_ = 0, count_ = 0, total_rows_ = 0;
};

}  // namespace stiletto::cpu
