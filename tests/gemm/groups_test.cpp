// Groups, lists of products and triangles, where the right values are known or must not change.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "gemm/plan_kinds.h"
#include "gemm/trials.h"
#include "runtime/stream.h"
#include "support/backends.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using enum DataType;
using enum Grouping;
using testing::Each;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

class OnEachEngine : public OnEachBackend {
 protected:
  static Tensor filled(DataType type, const Extents& shape, double value) {
    const Tensor tensor(type, shape);
    fill(tensor, Distribution::constant(value));
    return tensor.to(device());
  }

  static std::vector<Operation> operations_for(const GemmProblem& problem, std::size_t limit) {
    const Operation first(problem, {.backend = GetParam()});  // Says why, if there is none.
    return of_every_kind(Manifest(problem, {.backend = GetParam()}).operations(), limit);
  }
};

class GroupedValues : public OnEachEngine {};
RUN_ON_EACH_BACKEND(GroupedValues);

TEST_P(GroupedValues, AnEmptyGroupHasAWeightGradientOfZero) {
  const Tensor activations = filled(bf16, {48, 64}, 1), gradients = filled(bf16, {48, 32}, 1);
  const std::vector<Operation> operations = operations_for(
      {.m = 64, .n = 32, .k = 48, .batch_count = 3, .a = bf16_columns, .b = bf16_rows, .groups = Groups{depth_ends}},
      4);
  precompile(operations);
  for (const std::vector<double>& sizes : {std::vector<double>{16, 0, 32}, {0, 16, 32}, {16, 32, 0}}) {
    const Tensor ends = tensor_of(s32, {3}, {sizes[0], sizes[0] + sizes[1], 48}).to(device());
    std::vector<double> expected;
    for (const double size : sizes) expected.insert(expected.end(), 64 * 32, size);
    for (const Operation& operation : operations) {
      const Tensor d = filled(f32, {3, 64, 32}, not_a_number);
      operation.run({.a = activations.view().transposed(), .b = gradients, .d = d, .groups = ends.view()});
      EXPECT_TRUE(read_values(d) == expected) << testing::PrintToString(sizes) << " on " << operation.name();
    }
  }
}

TEST_P(GroupedValues, NoEndOrIndexLeadsOutOfBounds) {
  const std::vector<std::vector<double>> all_ends = {{200, 70, 260, 0},         {-1, -0x1p31, 130, -7},
                                                     {10, 301, 0x1p31 - 1, 20}, {0x1p32 + 5, 0, 0, 100},
                                                     {-0x1p32, -1, -1, -1},     {0x1p62, 0x1p62, 1, 2}};
  Trials trials;
  for (const Groups& groups :
       {Groups{row_ends, s64}, Groups{row_counts}, Groups{depth_ends, s64}, Groups{row_labels, s64, 128},
        Groups{.multiple = 16, .gather = RowIndices{90}, .scatter = RowIndices{280, s64}}}) {
    const GemmProblem problem = {.m = 300,
                                 .n = 72,
                                 .k = 320,
                                 .batch_count = 4,
                                 .a = bf16_rows,
                                 .b = bf16_columns,
                                 .d = {bf16},
                                 .groups = groups};
    const std::vector<Operation> operations = operations_for(problem, 3);
    for (std::size_t turn = 0; turn < all_ends.size(); ++turn)
      trials.add({.problem = problem,
                  .seed = turn,
                  .groups = groups.kind == row_labels ? std::vector<double>{} : all_ends[turn],
                  .has_hostile_indices = true},
                 operations);
  }
  trials.expect_right_and_repeatable();
}

// The stride between the rows of such a matrix is 1, which would not do for TMA.
TEST_P(GroupedValues, OneColumnMajorRowMayBeGatheredManyTimes) {
  const GemmProblem problem = {.m = 8,
                               .n = 64,
                               .k = 128,
                               .batch_count = 4,
                               .a = bf16_columns,
                               .b = bf16_columns,
                               .groups = Groups{.gather = RowIndices{1}}};
  Trials trials;
  trials.add({.problem = problem}, operations_for(problem, 3));
  trials.expect_right_and_repeatable();
}

// All experts have the same weights here, so a row's result should not depend on which of them it goes to.
TEST_P(GroupedValues, ARowsBitsDoNotDependOnItsGroup) {
  const Operand int4_weights = {s4, Layout::column_major, BlockScales{{128, 1}, Layout::row_major, bf16}};
  for (const auto& [a, b] :
       {std::pair{bf16_rows, bf16_columns}, {blockwise_a, blockwise_b}, {bf16_rows, int4_weights}}) {
    GemmProblem problem = {.m = 300, .n = 256, .k = 2048, .a = a, .b = b, .batch_invariant = true};
    GemmTensors tensors({.problem = problem, .numbers = Numbers::gaussian}, device());
    const Operation dense(problem, {.backend = GetParam()});
    ASSERT_TRUE(tensors.run_and_verify(dense).passed) << dense.name();
    const std::string expected = tensors.result_bytes();

    problem.batch_count = 4;
    std::vector<Operation> operations;
    for (const std::int64_t expected_rows : {2, 300}) {
      problem.groups = {.expected_rows = expected_rows};
      for (const Operation& operation : operations_for(problem, 2)) operations.push_back(operation);
    }
    GemmArguments arguments = tensors.arguments();
    for (const std::vector<double>& ends : {std::vector<double>{0, 300, 300, 300}, {1, 32, 161, 300}}) {
      const Tensor table = tensor_of(s32, {4}, ends).to(device());
      arguments.groups = table.view();
      precompile(operations, std::vector(operations.size(), arguments));
      for (const Operation& operation : operations) {
        tensors.reset_output();
        operation.run(arguments);
        EXPECT_TRUE(tensors.result_bytes() == expected)
            << operation.name() << " with ends " << testing::PrintToString(ends) << " differs from " << dense.name();
      }
    }
  }
}

// In F32, 2^24 + 1 is 2^24. So each order of the terms has a result of its own.
TEST_P(GroupedValues, CombineAddsInTheOrderOfTheExperts) {
  const Tensor values = tensor_of(f32, {4, 2}, {0x1p24, 1, 1, 2, -0x1p24, 4, not_a_number, not_a_number}).to(device());
  const Tensor weights = tensor_of(f32, {4, 3}, {1, 1, 1, 1, 1, 1, 1, 0.5, 1, 1, 1, 1}).to(device());
  const Tensor rows = tensor_of(s32, {4, 3}, {0, 1, 2, 0, 2, 1, -1, 1, 4, 0x1p31 - 1, -5, 9}).to(device());
  const Tensor d = filled(f32, {4, 2}, not_a_number);
  combine(values, weights, rows.view(), d);
  EXPECT_TRUE(holds(d, f32, {4, 2}, {0, 7, 1, 7, 0.5, 1, 0, 0}));
}

TEST_P(GroupedValues, AListOfProductsGivesEachItsOwnResult) {
  std::deque<GemmTensors> tensors;
  std::vector<GemmArguments> products;
  Dice dice(1);
  for (int index = 0; index < 40; ++index) {
    const bool is_fp8 = index % 8 == 3, is_odd = index % 13 == 12;
    GemmProblem problem = {.a = is_fp8 ? blockwise_a : bf16_rows,
                           .b = is_fp8 ? blockwise_b : bf16_columns,
                           .d = {bf16},
                           .epilogue = "relu(acc + bias)",
                           .inputs = {{"bias", f32, InputShape::per_column}}};
    problem.m = index == 5 ? 0 : dice.between(1, 200);
    problem.n = 8 * dice.between(1, 24);
    problem.k = index == 9 ? 0 : 128 * dice.between(1, 3);
    const GemmCase gemm = {.problem = problem,
                           .alpha = index % 3 + 1.0,
                           .spacing = is_odd ? Spacing::odd : Spacing::padded,
                           .seed = dice.seed()};
    products.push_back(tensors.emplace_back(gemm, device()).arguments());
  }
  gemm(products, {.epilogue = "relu(acc + bias)"});
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const reference::Verdict verdict = tensors[index].verify(reference::Accumulation::tensor_cores);
    EXPECT_TRUE(verdict.passed) << "product " << index << ": " << verdict.summary;
  }
}

TEST(GroupsOnGpu, ACapturedCallFollowsNewEndsAndNewWeights) {
  SKIP_WITHOUT_GPU();
  const Operand int4_weights = {u4, Layout::column_major, BlockScales{{128, 1}, Layout::row_major, bf16}, u4};
  const auto stream = make_stream(0);
  for (const auto& [a, b] :
       {std::pair{bf16_rows, bf16_columns}, {blockwise_a, blockwise_b}, {bf16_rows, int4_weights}}) {
    const GemmProblem problem = {.m = 400, .n = 256, .k = 512, .batch_count = 4, .a = a, .b = b, .groups = Groups{}};
    GemmTensors tensors({.problem = problem, .groups = {100, 200, 300, 400}}, Device::cuda());
    const Operation operation(problem);
    const CapturedGraph graph(0, stream.get(), [&] { operation.run(tensors.arguments(), stream.get()); });
    std::uint64_t seed = 0;
    for (const std::vector<double>& ends :
         {std::vector<double>{100, 200, 300, 400}, {0, 399, 399, 400}, {7, 7, 140, 141}, {0, 0, 0, 0}}) {
      const GemmArguments& originals = tensors.originals();
      write_values(ends, *originals.groups);
      fill(originals.b.data, Distribution::whole_numbers(0, 6), ++seed);
      if (originals.b.scales) fill(*originals.b.scales, Distribution::whole_numbers(1, 3), seed);
      tensors.upload_inputs();
      tensors.reset_output();
      graph.replay(stream.get());
      synchronize(Device::cuda(), stream.get());
      const reference::Verdict verdict = tensors.verify(operation);
      EXPECT_TRUE(verdict.passed) << operation.name() << " with ends " << testing::PrintToString(ends) << ": "
                                  << verdict.summary;
    }
  }
}

// The allocation starts with the unfused plan's sums. A store that is described from an address before them must not
// touch that address.
TEST(GroupsOnGpu, AnUnfusedEpilogueStaysInsideAWorkspaceOfItsOwn) {
  SKIP_WITHOUT_GPU();
  const GemmProblem problem = {.m = 8200,
                               .n = 1024,
                               .k = 64,
                               .batch_count = 4,
                               .a = bf16_rows,
                               .b = bf16_columns,
                               .d = {bf16},
                               .epilogue = "acc, sum(acc, axis=-2)",
                               .groups = Groups{}};
  std::vector<Operation> unfused = Manifest(problem).operations();
  std::erase_if(unfused,
                [](const Operation& operation) { return operation.name().find("unfused") == std::string::npos; });
  ASSERT_FALSE(unfused.empty());
  unfused = of_every_kind(unfused, 3);
  // So large a block has pages of its own, and as the first it is likely to have none before it.
  const std::size_t bytes = std::ranges::max(unfused, {}, [](const Operation& operation) {
                              return operation.workspace_bytes();
                            }).workspace_bytes();
  const std::shared_ptr<void> workspace = allocate(Device::cuda(), bytes);
  Trials trials;
  trials.add({.problem = problem, .groups = {3, 3, 4100, 8199}}, unfused);
  trials.for_each([&](const Operation& operation, GemmTensors& tensors) {
    tensors.reset_output();
    operation.run(tensors.arguments(), nullptr, {workspace.get(), bytes});
    const reference::Verdict verdict = tensors.verify(operation);
    EXPECT_TRUE(verdict.passed) << verdict.summary;
  });
}

class Triangles : public OnEachEngine {
 protected:
  static constexpr std::int64_t side = 264;

  template <class Formula>
  static std::vector<double> square(const Formula& formula) {
    std::vector<double> values;
    for (std::int64_t row = 0; row < side; ++row)
      for (std::int64_t column = 0; column < side; ++column) values.push_back(formula(row, column));
    return values;
  }

  // With NaN in the other triangle.
  static std::vector<double> triangle_of(Triangle triangle, double inside, double diagonal) {
    return square([&](std::int64_t row, std::int64_t column) {
      return row == column ? diagonal : (row > column) == (triangle == Triangle::lower) ? inside : not_a_number;
    });
  }

  static testing::AssertionResult equals(const Tensor& tensor, const std::vector<double>& values) {
    const Comparison comparison =
        compare(tensor.to(Device::host()), tensor_of(tensor.view().type, {side, side}, values));
    return testing::AssertionResult(comparison.passed()) << to_string(comparison);
  }
};
RUN_ON_EACH_BACKEND(Triangles);

TEST_P(Triangles, TheOtherOneOfAResultIsLeftAlone) {
  for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
    const Tensor ones = filled(bf16, {side, 64}, 1), twos = filled(bf16, {side, 64}, 2);
    const Tensor d = tensor_of(f32, {side, side}, triangle_of(triangle, 5, 7)).to(device());
    syrk(triangle, ones, d, {.c = d.view(), .beta = 2});
    EXPECT_TRUE(equals(d, triangle_of(triangle, 74, 78)));
    syr2k(triangle, ones, twos, d, {.c = d.view(), .alpha = 0.5, .beta = -1});
    EXPECT_TRUE(equals(d, triangle_of(triangle, 54, 50)));
  }
}

// A tile then has columns from both halves of B, which need different parts of K.
TEST_P(Triangles, AGateReadsBothHalvesOfATriangularOperand) {
  Trials trials;
  for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
    GemmProblem problem = {
        .m = 130, .n = 768, .k = 768, .a = bf16_rows, .b = bf16_columns, .epilogue = "g, u = halves(acc); g - 2 * u"};
    problem.b.form = {.structure = Structure::triangular, .triangle = triangle};
    trials.add({.problem = problem}, operations_for(problem, 6));
  }
  trials.expect_right_and_repeatable();
}

TEST_P(Triangles, TheOtherOneOfAnOperandIsNotRead) {
  const Tensor ones = filled(bf16, {side, side}, 1), d = filled(f32, {side, side}, not_a_number);
  for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
    for (const Side place : {Side::left, Side::right}) {
      symm(place, triangle, tensor_of(bf16, {side, side}, triangle_of(triangle, 2, 3)).to(device()), ones, d);
      EXPECT_THAT(read_values(d), Each(2 * side + 1));
      trmm(place, triangle, true, tensor_of(bf16, {side, side}, triangle_of(triangle, 2, not_a_number)).to(device()),
           ones, d);
      EXPECT_TRUE(equals(d, square([&](std::int64_t row, std::int64_t column) {
                           const std::int64_t line = place == Side::left ? row : column;
                           const bool grows = (triangle == Triangle::lower) == (place == Side::left);
                           return static_cast<double>(2 * (grows ? line : side - 1 - line) + 1);
                         })));
    }
  }
}

}  // namespace
}  // namespace stiletto
