#include "problem/grouping.h"

#include <optional>
#include <utility>

#include "problem/names.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

constexpr Status invalid = Status::invalid_argument;

// Kernels count in 32 bits, and step a little past an end.
constexpr std::int64_t extent_limit = (std::int64_t{1} << 31) - 1024;

void check_extent(const char* name, std::int64_t extent, std::int64_t least = 0) {
  if (extent < least || extent >= extent_limit)
    fail(invalid, "{} is {}; with groups it must be from {} to {}", name, extent, least, extent_limit - 1);
}

void check_indices(const char* name, const std::optional<RowIndices>& indices, Grouping kind) {
  if (!indices) return;
  if (!shares_rows(kind))
    fail(invalid, "{} is given, but the groups are {}; leave it out, or group by row_ends or row_labels", name,
         name_of(kind));
  if (indices->rows < 0 || indices->rows >= extent_limit)
    fail(invalid, "{} indexes {} rows; there must be from 0 to {}", name, indices->rows, extent_limit - 1);
}

}  // namespace

std::int64_t scale_count_along_k(const GemmProblem& problem, std::int64_t depth) {
  if (depth == Block::whole) return 1;
  if (!problem.groups || !divides_depth(problem) || problem.groups->multiple % depth == 0)
    return divide_up(problem.k, depth);
  // (K + E * (depth - 1)) / depth, which for a huge depth would overflow.
  const std::int64_t surplus = problem.k - problem.batch_count;
  return problem.batch_count + (surplus >= 0 ? surplus / depth : -(((-surplus - 1) / depth) + 1));
}

void check_groups(const GemmProblem& problem) {
  if (!problem.groups) return;
  const Groups& groups = *problem.groups;
  const std::string_view kind = name_of(groups.kind);
  check_extent("m", problem.m);
  check_extent("n", problem.n);
  check_extent("k", problem.k);
  check_extent("the number of groups", problem.batch_count);
  check_extent("group_multiple", groups.multiple, 1);
  check_extent("expected_rows", groups.expected_rows);
  check_indices("gather", groups.gather, groups.kind);
  check_indices("scatter", groups.scatter, groups.kind);

  for (const auto& [name, operand] : {std::pair{"a", &problem.a}, {"b", &problem.b}, {"d", &problem.d}}) {
    if (operand->form.structure != Structure::general)
      fail(Status::not_supported, "{} is structured, and so square, but groups cut it to other sizes; use a batch",
           name);
    if (divides_depth(problem) && (operand->is_sparse || operand->is_reordered))
      fail(Status::not_supported, "{} is {} along K, which {} cut anywhere; pass it as a dense matrix in order", name,
           operand->is_sparse ? "sparse" : "reordered", kind);
  }
}

}  // namespace stiletto
