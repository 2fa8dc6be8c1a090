// What every operation of a manifest owes: right and repeatable results when each block has many tiles and every edge
// is ragged, and, on request, the same bits for a row whatever rows are around it.
#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

#include "gemm/plan_kinds.h"
#include "gemm/trials.h"
#include "support/backends.h"

namespace stiletto {
namespace {

using enum DataType;

GemmProblem with_bias(GemmProblem problem, const char* epilogue) {
  problem.epilogue = epilogue;
  problem.inputs = {{"bias", bf16, InputShape::per_column}};
  return problem;
}

class EveryOperation : public OnEachBackend {
 protected:
  static void expect_right_and_repeatable(const GemmProblem& problem) {
    Trials trials;
    for (const auto& [numbers, sm_limit] : {std::pair{Numbers::whole, 4}, {Numbers::gaussian, 0}})
      trials.add({.problem = problem, .numbers = numbers, .spacing = Spacing::padded},
                 Manifest(problem, {.backend = GetParam(), .sm_limit = sm_limit}).operations());
    trials.expect_right_and_repeatable();
  }
};
RUN_ON_EACH_BACKEND(EveryOperation);

TEST_P(EveryOperation, IsRightAndRepeatableInBf16) {
  expect_right_and_repeatable({.m = 1100, .n = 840, .k = 600, .a = bf16_rows, .b = bf16_columns, .d = {bf16}});
}

TEST_P(EveryOperation, IsRightAndRepeatableWithBlockScales) {
  expect_right_and_repeatable(
      with_bias({.m = 1100, .n = 840, .k = 1200, .a = blockwise_a, .b = blockwise_b, .d = {bf16}}, "acc + bias"));
}

GemmArguments rows_of(GemmArguments arguments, std::int64_t first, std::int64_t count) {
  const auto narrow = [&](TensorView& view) {
    view.data = static_cast<std::byte*>(view.data) + first * view.strides[0] * bits_of(view.type) / 8;
    view.shape[0] = count;
  };
  narrow(arguments.a.data);
  if (arguments.a.scales) narrow(*arguments.a.scales);
  narrow(arguments.d);
  return arguments;
}

class BatchInvariance : public OnEachBackend {
 protected:
  enum class Plans { chosen, kinds, all };

  // Row 500 is computed alone, and at several places among 31, 32, 33 and 1000 rows.
  static void expect_same_bits(GemmProblem problem, Plans plans) {
    problem.m = 1000;
    problem.n = 512;
    problem.k = GetParam() == Backend::cuda ? 4096 : 1152;  // Long enough for a GPU to want to split it.
    problem.batch_invariant = true;
    GemmTensors tensors({.problem = problem, .alpha = 1.0 / 60, .numbers = Numbers::gaussian}, device());
    std::vector<Operation> operations;
    std::vector<GemmArguments> calls;
    for (const auto& [first, count] : {std::pair{0, 1000}, {500, 1}, {496, 31}, {476, 32}, {468, 33}}) {
      problem.m = count;
      std::vector<Operation> offered = {Operation(problem, {.backend = GetParam()})};
      if (plans != Plans::chosen) offered = Manifest(problem, {.backend = GetParam()}).operations();
      if (plans == Plans::kinds) offered = of_every_kind(offered, 5);
      operations.insert(operations.end(), offered.begin(), offered.end());
      calls.resize(operations.size(), rows_of(tensors.arguments(), first, count));
    }
    precompile(operations, calls);

    operations.front().run(calls.front());
    const TensorView& whole = calls.front().d;
    const std::string expected = bytes_of(whole);
    ASSERT_EQ(expected.find(std::string(4, static_cast<char>(poison))), std::string::npos) << "D was not written";
    for (std::size_t index = 1; index < operations.size(); ++index) {
      tensors.reset_output();
      operations[index].run(calls[index]);
      const std::string actual = bytes_of(calls[index].d);
      const auto offset = static_cast<std::byte*>(calls[index].d.data) - static_cast<std::byte*>(whole.data);
      EXPECT_TRUE(actual == expected.substr(offset, actual.size()))
          << operations[index].name() << " on " << calls[index].d.shape[0] << " rows differs from "
          << operations.front().name() << " on 1000";
    }
  }
};
RUN_ON_EACH_BACKEND(BatchInvariance);

// The problems that try all plans have the kernels of the tests above, which saves compiling a hundred more.
TEST_P(BatchInvariance, HoldsInBf16) {
  expect_same_bits({.a = bf16_rows, .b = bf16_columns, .d = {bf16}}, Plans::all);
  expect_same_bits(with_bias({.a = bf16_rows, .b = bf16_columns}, "gelu_tanh(acc + bias)"), Plans::chosen);
}

TEST_P(BatchInvariance, HoldsWithBlockScales) {
  expect_same_bits({.a = blockwise_a, .b = blockwise_b}, Plans::chosen);
  expect_same_bits(with_bias({.a = blockwise_a, .b = blockwise_b, .d = {bf16}}, "acc + bias"), Plans::all);
}

TEST_P(BatchInvariance, HoldsWithNarrowWeights) {
  const Operand int4 = {DataType::u4, Layout::column_major, BlockScales{{128, 1}, Layout::row_major, bf16},
                        DataType::u4};
  const Operand mxfp4 = {e2m1, Layout::column_major, BlockScales{{32, 1}, Layout::row_major, ue8m0}};
  for (const Operand& weights : {int4, mxfp4}) expect_same_bits({.a = bf16_rows, .b = weights}, Plans::kinds);
}

TEST_P(BatchInvariance, HoldsForGatesAndSumsAlongRows) {
  for (const char* epilogue : {"gate, up = halves(acc); silu(gate) * up", "sum(acc * acc, axis=-1)",
                               "acc * rsqrt(mean(acc * acc, axis=-1, block=128))"})
    expect_same_bits({.a = bf16_rows, .b = bf16_columns, .epilogue = epilogue}, Plans::kinds);
}

class SmallMatrices : public OnEachBackend {};
RUN_ON_EACH_BACKEND(SmallMatrices);

TEST_P(SmallMatrices, AreRightInLargeBatches) {
  Trials trials;
  for (const GemmProblem& problem :
       {GemmProblem{.m = 16, .n = 24, .k = 32, .batch_count = 1500, .a = bf16_rows, .b = bf16_columns, .d = {bf16}},
        GemmProblem{.m = 7, .n = 5, .k = 9, .batch_count = 1000, .a = {f16, Layout::column_major}, .b = {f16}},
        with_bias({.m = 33, .n = 48, .k = 144, .batch_count = 300, .a = blockwise_a, .b = blockwise_b}, "acc + bias")})
    trials.add({.problem = problem}, {Operation(problem, {.backend = GetParam()})});
  trials.expect_right_and_repeatable();
}

// Whole numbers make the two engines agree exactly. The reference would take seconds over so many entries.
TEST(GemmOnGpu, ABatchMayBeLongerThanAGridsSecondAxis) {
  SKIP_WITHOUT_GPU();
  const GemmProblem problem = {.m = 2, .n = 8, .k = 8, .batch_count = 70'000, .a = bf16_rows, .b = bf16_columns};
  GemmTensors on_gpu({problem}, Device::cuda()), on_host({problem}, Device::host());
  Operation(problem, {.backend = Backend::cuda}).run(on_gpu.arguments());
  Operation(problem, {.backend = Backend::cpu}).run(on_host.arguments());
  const Comparison comparison = compare(on_gpu.result(), on_host.result());
  EXPECT_TRUE(comparison.passed()) << to_string(comparison);
}

}  // namespace
}  // namespace stiletto
