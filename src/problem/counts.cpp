#include "problem/counts.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "numeric/types.h"
#include "problem/convolution.h"
#include "problem/grouping.h"
#include "problem/slots.h"
#include "problem/validation.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

[[noreturn]] void fail_to_count(const char* what, const GemmProblem& problem) {
  fail(Status::invalid_argument, "gemm: the {} of m={}, n={}, k={}, batch_count={} do not fit 64 bits; check the sizes",
       what, problem.m, problem.n, problem.k, problem.batch_count);
}

std::int64_t filled_rows(const GemmProblem& problem) {
  const std::optional<Groups>& groups = problem.groups;
  const bool is_known = groups && groups->kind == Grouping::row_counts && groups->expected_rows != 0;
  return is_known ? std::min(groups->expected_rows, problem.m) : problem.m;
}

std::int64_t parts_of(const Operand& operand) { return is_complex(operand.type) ? 2 : 1; }

bool is_triangular(const Operand& operand) {
  return operand.form.structure == Structure::triangular || operand.form.structure == Structure::unit_triangular;
}

// Whether it is square, and only a triangle of it counts.
bool is_half_used(const Slot& slot, const GemmProblem& problem) {
  using enum Slot::Role;
  const Operand& operand = slot.role == a ? problem.a : slot.role == b ? problem.b : problem.d;
  const bool has_form = slot.role == a || slot.role == b || slot.role == c || slot.role == output;
  return has_form && operand.form.structure != Structure::general;
}

}  // namespace

std::int64_t flop_count(const GemmProblem& problem) {
  validate(problem);
  if (!problem.has_product) return 0;
  const auto times = [&](std::initializer_list<std::int64_t> factors) {
    if (std::ranges::count(factors, 0) != 0) return std::int64_t{0};
    std::int64_t product = 1;
    for (const std::int64_t factor : factors)
      if (__builtin_mul_overflow(product, factor, &product)) fail_to_count("flops", problem);
    return product;
  };
  if (problem.convolution) {
    // A gradient has the products of its forward pass, since inserted zeros are not multiplied.
    GemmProblem forward{.convolution = problem.convolution};
    forward.convolution->kind = ConvKind::forward;
    take_sizes_from_convolution(forward);
    const std::int64_t per_product = 2 * parts_of(problem.a) * parts_of(problem.b);
    std::int64_t flops = times({per_product, forward.m, forward.n, forward.k});
    if (__builtin_add_overflow(flops, times({per_product, problem.m, problem.n}), &flops))
      fail_to_count("flops", problem);
    return flops;
  }
  const std::int64_t m = filled_rows(problem), n = problem.n, k = problem.k;
  const std::int64_t entries = shares_rows(problem) ? 1 : problem.batch_count;
  const std::int64_t multiplications =
      problem.math == Math::three_products ? 3 : parts_of(problem.a) * parts_of(problem.b);
  if (divides_depth(problem)) return times({2, m, n, k + entries, multiplications});
  if (problem.d.form.structure != Structure::general)
    return times({n, n + 1, times({problem.adds_transpose ? 2 : 1, k}) + 1, entries, multiplications});
  if (is_triangular(problem.a) || is_triangular(problem.b)) return times({m, n, k + 1, entries, multiplications});
  return times({2, m, n, k + 1, entries, multiplications});
}

std::int64_t byte_count(const GemmProblem& problem, double beta) {
  std::int64_t bytes = 0;
  for (ValidProblem valid = validate(problem); Slot& slot : valid.slots) {
    if (slot.role == Slot::Role::c && beta == 0) continue;
    if (is_half_used(slot, problem)) {
      std::int64_t& even = slot.rows % 2 == 0 ? slot.rows : slot.columns;
      ++slot.columns;
      even /= 2;
    }
    if (__builtin_add_overflow(bytes, packed_bytes(slot, problem.batch_count), &bytes)) fail_to_count("bytes", problem);
  }
  return bytes;
}

}  // namespace stiletto
