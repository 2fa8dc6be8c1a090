#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "reference/walk.h"

namespace stiletto::reference {

// Takes in rows of a reduction's operand, and puts each row of blocks into the scene once it has seen all of it. Copies
// may take different rows on different threads, and then be merged.
class Reducer {
 public:
  // Makes room in the scene for the results of these rows of the operand. A reduction down columns covers just them.
  Reducer(Scene& scene, epilogue::NodeId node, std::span<const Range> rows);

  void add_row(Worker& worker, std::int64_t row);
  void merge(Reducer& other);  // Takes its unfinished blocks.

 private:
  struct OpenRow {
    std::int64_t rows_seen = 0;
    std::vector<Total> totals = {};
  };

  void close_if_complete(std::int64_t block_row);

  epilogue::Reduce reduce_;
  Total empty_;
  epilogue::Shape operand_shape_;  // With only the rows that the entry has.
  Rows<std::vector<Reduced>>* results_;
  std::map<std::int64_t, OpenRow> open_;
};

}  // namespace stiletto::reference
