// What groups mean for the shapes of a problem's tensors, and what they rule out.
#pragma once

#include <cstdint>

#include "stiletto/problem.h"

namespace stiletto {

constexpr bool shares_rows(Grouping kind) { return kind == Grouping::row_ends || kind == Grouping::row_labels; }
inline bool shares_rows(const GemmProblem& problem) { return problem.groups && shares_rows(problem.groups->kind); }
inline bool divides_depth(const GemmProblem& problem) {
  return problem.groups && problem.groups->kind == Grouping::depth_ends;
}

// The length along K of an operand's scales, in blocks of `depth`. Groups along K each start a block of their own.
std::int64_t scale_count_along_k(const GemmProblem& problem, std::int64_t depth);

// Throws as `validate` does.
void check_groups(const GemmProblem& problem);

}  // namespace stiletto
