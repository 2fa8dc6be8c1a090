// What every operation of a manifest owes, when each block has many tiles and every edge is ragged.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "library/precompile.h"
#include "support/backends.h"
#include "support/gemm_case.h"

namespace stiletto {
namespace {

using enum DataType;

class EveryOperation : public OnEachBackend {
 protected:
  static void expect_right_and_repeatable(const GemmProblem& problem) {
    for (const auto& [numbers, sm_limit] : {std::pair{Numbers::whole, 4}, {Numbers::gaussian, 0}}) {
      const GemmCase gemm = {.problem = problem, .numbers = numbers, .spacing = Spacing::padded};
      GemmTensors tensors(gemm, device());
      const std::vector<Operation> operations =
          Manifest(problem, {.backend = GetParam(), .sm_limit = sm_limit}).operations();
      ASSERT_FALSE(operations.empty());
      precompile(operations, std::vector(operations.size(), tensors.arguments()));

      for (const Operation& operation : operations) {
        SCOPED_TRACE(fmt::format("{} sm_limit={} on {}", describe(gemm), sm_limit, operation.name()));
        const reference::Verdict verdict = tensors.run_and_verify(operation);
        EXPECT_TRUE(verdict.passed) << verdict.summary;
        const std::string first = bytes_of(tensors.result());
        tensors.reset_output();
        operation.run(tensors.arguments());
        EXPECT_TRUE(bytes_of(tensors.result()) == first) << "a second call gave other bits";
      }
    }
  }

 private:
  static std::string bytes_of(const TensorView& view) {
    return {static_cast<const char*>(view.data), byte_span(view).size()};
  }
};
RUN_ON_EACH_BACKEND(EveryOperation);

TEST_P(EveryOperation, IsRightAndRepeatableInBf16) {
  expect_right_and_repeatable(
      {.m = 1100, .n = 840, .k = 600, .a = {bf16}, .b = {bf16, Layout::column_major}, .d = {bf16}});
}

TEST_P(EveryOperation, IsRightAndRepeatableWithBlockScales) {
  expect_right_and_repeatable({.m = 1100,
                               .n = 840,
                               .k = 1200,
                               .a = {e4m3, Layout::row_major, BlockScales{{1, 128}, Layout::column_major}},
                               .b = {e4m3, Layout::column_major, BlockScales{{128, 128}, Layout::column_major}},
                               .d = {bf16},
                               .epilogue = "acc + bias",
                               .inputs = {{"bias", bf16, InputShape::per_column}}});
}

}  // namespace
}  // namespace stiletto
