#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "problem/passed.h"
#include "stiletto/problem.h"

namespace stiletto {

// What no view says of a product. Each field means what it does in GemmOptions.
struct Stated {
  bool fast_accumulation = false, batch_invariant = false;
  Math math = Math::standard;
  Form d_form = {};
  bool adds_transpose = false;
  Grouping grouping = Grouping::row_ends;
  std::int64_t group_multiple = 1, expected_rows = 0;
  std::optional<ConvKind> conv_kind = {};  // These two are the arguments of `conv`.
  ConvWindow window = {};
  bool operator==(const Stated&) const = default;
};

// The sizes, types and layouts that the views imply. It depends on nothing of a view but its type, its shape and
// `layout_of`. The text says which inputs are tables and indices. Whether the views agree is for lowering to check.
//
// M is A's, or the length of a gather; N is B's; and K is A's unless A is sparse. The batch count is the number of ends
// or counts of groups, or that of the first output with three axes, or else that of any other tensor which has more
// than one entry. So a view of no axes can stand for a D that is yet to be allocated; a scatter then leads to M rows.
//
// A convolution also depends on `image_layout_of`. For a gradient, the spatial extents of x or w are those of the first
// output that has as many axes as A.
GemmProblem infer_problem(const Passed& arguments, std::string_view epilogue = {}, const Stated& stated = {});

// The same without a product. M comes from broadcasting the inputs, and N is the width of the widest. The first output
// gives the length of an axis that no input has.
GemmProblem infer_problem_without_product(const Passed& arguments, std::string_view epilogue);

}  // namespace stiletto
