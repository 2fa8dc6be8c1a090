// Which rows, and which part of K, each entry of a batch has. Without groups that is all of them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::reference {

struct Range {
  std::int64_t first = 0, end = 0;

  std::int64_t size() const { return end - first; }
};

struct Entry {
  std::int64_t index = 0;
  std::vector<Range> rows = {};  // In rising order, and none of them empty.
  Range depth = {};
  std::array<std::int64_t, 2> first_blocks = {};  // Of A's and of B's scales, along K.
};

std::vector<Entry> entries_of(const GemmProblem& problem, const GemmArguments& arguments);

// Whether A and the outputs of M rows have no batch axis, because each row belongs to at most one entry.
bool shares_rows(const GemmProblem& problem);

// A vector that is passed for Groups, as a column. Throws if it is missing.
TensorView as_column(const std::optional<TensorView>& vector, const char* name);

}  // namespace stiletto::reference
