#pragma once

#include "gpu/planner.h"
#include "problem/lowering.h"

namespace stiletto::gpu {

inline GemmProblem dense(DataType type, std::int64_t m = 4096, std::int64_t n = 4096, std::int64_t k = 4096) {
  return {.m = m, .n = n, .k = k, .a = {type}, .b = {type, Layout::column_major}, .d = {DataType::bf16}};
}

inline GemmProblem blockwise(std::int64_t block_m = 1, std::int64_t block_n = 128, std::int64_t block_k = 128) {
  GemmProblem problem = dense(DataType::e4m3);
  problem.a.scales = BlockScales{{block_m, block_k}};
  problem.b.scales = BlockScales{{block_k, block_n}};
  return problem;
}

// BF16 activations by weights with a scale for each `depth` values of a row.
inline GemmProblem narrow(DataType weights, std::int64_t m, std::int64_t depth = 128,
                          DataType scales = DataType::bf16) {
  GemmProblem problem = dense(DataType::bf16, m);
  problem.b = {weights, Layout::column_major, BlockScales{{depth, 1}, Layout::row_major, scales}};
  return problem;
}

inline GemmProblem in_groups(GemmProblem problem, const Groups& groups = {}) {
  problem.batch_count = 8, problem.groups = groups;
  return problem;
}

inline GemmProblem with_bias_and_gelu(GemmProblem problem) {
  problem.epilogue = "gelu_tanh(acc + bias)";
  problem.inputs = {{"bias", DataType::bf16, InputShape::per_column}};
  return problem;
}

inline Offers plan_for_h100(const GemmProblem& problem, const PlanOptions& options = {}) {
  return plan(lower(problem), h100_properties(), options);
}

}  // namespace stiletto::gpu
