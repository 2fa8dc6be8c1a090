#include "problem/counts.h"

#include "problem/slots.h"
#include "problem/validation.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

[[noreturn]] void fail_to_count(const char* what, const GemmProblem& problem) {
  fail(Status::invalid_argument, "gemm: the {} of m={}, n={}, k={}, batch_count={} do not fit 64 bits; check the sizes",
       what, problem.m, problem.n, problem.k, problem.batch_count);
}

}  // namespace

std::int64_t flop_count(const GemmProblem& problem) {
  validate(problem);
  if (!problem.has_product) return 0;
  const std::int64_t per_sum = problem.m * problem.n * problem.batch_count * 2;  // Validation saw that it fits.
  std::int64_t flops = 0;
  if (__builtin_mul_overflow(per_sum, problem.k, &flops) || __builtin_add_overflow(flops, per_sum, &flops))
    fail_to_count("flops", problem);
  return flops;
}

std::int64_t byte_count(const GemmProblem& problem, double beta) {
  std::int64_t bytes = 0;
  for (const ValidProblem valid = validate(problem); const Slot& slot : valid.slots) {
    if (slot.role == Slot::Role::c && beta == 0) continue;
    if (__builtin_add_overflow(bytes, packed_bytes(slot, problem.batch_count), &bytes)) fail_to_count("bytes", problem);
  }
  return bytes;
}

}  // namespace stiletto
