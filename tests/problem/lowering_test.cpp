#include "problem/lowering.h"

#include <gtest/gtest.h>

#include <random>

#include "epilogue/parser.h"
#include "problem/calls.h"
#include "problem/counts.h"
#include "problem/inference.h"
#include "support/errors.h"

namespace stiletto {
namespace {

GemmProblem random_problem(std::mt19937& random) {
  const auto pick = [&]<class Value>(std::initializer_list<Value> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto size = [&] { return pick({0, 1, 1, 2, 7, 130}); };
  const auto layout = [&] { return pick({Layout::row_major, Layout::column_major}); };
  const auto side = [&] { return pick(std::initializer_list<std::int64_t>{1, 3, 128, Block::whole, Block::whole}); };
  const auto type = [&] {
    return pick({DataType::f32, DataType::f16, DataType::bf16, DataType::e4m3, DataType::e5m2});
  };
  const auto output = [&] { return Operand{pick({DataType::f32, DataType::f16, DataType::bf16}), layout()}; };

  GemmProblem problem{size(), size(), size(), pick({0, 1, 3}), {type(), layout()}, {type(), layout()}, {}, output()};
  for (Operand* operand : {&problem.a, &problem.b})
    if (pick({false, true})) operand->scales = BlockScales{{side(), side()}, layout()};
  if (pick({false, true})) problem.c = output();
  problem.epilogue = pick({"acc * x", "acc * x", "x"});
  const InputShape shape =
      pick({InputShape::value, InputShape::scalar, InputShape::per_column, InputShape::per_row, InputShape::full});
  problem.inputs = {{"x", shape == InputShape::value ? DataType::f32 : type(), shape, layout()}};
  return problem;
}

TEST(Lowering, PackedArgumentsGiveTheProblemsOwnContraction) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const GemmProblem problem = random_problem(random);
    const GemmArguments arguments = packed_arguments(problem);
    const auto [contraction, bindings] = lower(problem, arguments);
    ASSERT_EQ(contraction, lower(problem)) << round;
    ASSERT_EQ(contraction.inputs.size(), contraction.epilogue.inputs.size()) << round;
    ASSERT_EQ(bindings.inputs.size(), contraction.inputs.size()) << round;

    ASSERT_NO_THROW(lower(infer_problem(arguments, problem.epilogue), arguments)) << round;
  }
}

TEST(Lowering, SpellsOutAccAndBindsEachInput) {
  const GemmProblem problem = rich_problem();
  GemmArguments arguments = packed_arguments(problem);
  arguments.alpha = 2;
  arguments.beta = 3;
  const auto [contraction, bindings] = lower(problem, arguments);

  GemmProblem spelled = problem;
  spelled.epilogue = "(acc * scale * by + beta * c) * alpha + bias";
  spelled.inputs.insert(
      spelled.inputs.begin(),
      {{"scale", DataType::f32, InputShape::per_row}, {"by"}, {"beta"}, {"c", DataType::bf16, InputShape::full}});
  epilogue::Graph expected = epilogue::parse(spelled);
  int position = 0;
  for (const char* name : {"gemm.a.scales", "gemm.alpha", "gemm.beta", "gemm.c"})
    expected.inputs[position++].name = name;
  EXPECT_EQ(contraction.epilogue, expected);

  const Storage result{DataType::bf16, 130L * 192, 192, 1};
  EXPECT_EQ(contraction.a, (Source{{DataType::e4m3, 130L * 300, 300, 1}}));
  EXPECT_EQ(contraction.b, (Source{{DataType::e5m2, 192L * 300, 300, 1}, Scales{{DataType::f32, 18, 1, 6}, 32, 128}}));
  EXPECT_EQ(contraction.inputs,
            (std::vector<Storage>{{DataType::f32, 130, 1, 0}, {}, {}, result, {DataType::f16, 0, 0, 1}, {}}));
  EXPECT_EQ(contraction.outputs, std::vector{result});

  EXPECT_EQ(bindings.a.data, arguments.a.data.data);
  EXPECT_EQ(bindings.a.scales, nullptr);
  EXPECT_EQ(bindings.b.scales, arguments.b.scales->data);
  EXPECT_EQ(bindings.inputs[0].data, arguments.a.scales->data);
  EXPECT_EQ(bindings.inputs[1].value, 2);
  EXPECT_EQ(bindings.inputs[2].value, 3);
  EXPECT_EQ(bindings.inputs[3].data, arguments.c->data);
  EXPECT_EQ(bindings.inputs[5].value, 0.5);
  EXPECT_EQ(bindings.outputs, std::vector{arguments.d.data});
}

TEST(Lowering, OnlyScalesOfAWholeRowColumnOrTensorLeaveTheSum) {
  for (const std::int64_t across : {std::int64_t{1}, std::int64_t{64}, std::int64_t{1000}, Block::whole}) {
    for (const std::int64_t depth : {std::int64_t{1}, std::int64_t{1000}, Block::whole}) {
      GemmProblem problem{.m = 5, .n = 6, .k = 7};
      problem.a.scales = BlockScales{{across, depth}};
      problem.b.scales = BlockScales{{depth, across}};
      const Contraction contraction = lower(problem);
      const bool leave = depth == Block::whole && (across == 1 || across == Block::whole);
      EXPECT_EQ(contraction.inputs.size(), leave ? 3U : 1U);
      for (const Source& source : {contraction.a, contraction.b}) {
        ASSERT_EQ(source.scales.has_value(), !leave);
        EXPECT_TRUE(leave || (source.scales->block_rows == across && source.scales->block_depth == depth));
      }
    }
  }
}

TEST(Lowering, OnlyABetaOfZeroChangesTheContraction) {
  GemmProblem problem = rich_problem();
  GemmArguments arguments = packed_arguments(problem);
  for (const double alpha : {0.0, 1.0, -2.5}) {
    arguments.alpha = alpha;
    EXPECT_EQ(lower(problem, arguments).contraction, lower(problem));
  }
  arguments.beta = 0;
  arguments.c->data = nullptr;
  const Contraction without_c = lower(problem, arguments).contraction;
  problem.c.reset();
  EXPECT_EQ(without_c, lower(problem));
}

TEST(Lowering, TakesStridesAndAlignmentFromTheViews) {
  GemmProblem problem{.m = 4, .n = 1, .k = 6, .batch_count = 3, .epilogue = "acc + x"};
  problem.inputs = {{"x", DataType::f16, InputShape::full}};
  GemmArguments arguments = packed_arguments(problem);
  arguments.a = packed_view(address(1, 4), DataType::f32, {6, 4}).transposed();
  arguments.b = TensorView{address(2, 1000), DataType::f32, {1, 6, 1}, {77, -2, 99}};
  arguments.inputs["x"] = packed_view(address(9, 2), DataType::f16, {3, 1, 1});
  const Contraction contraction = lower(problem, arguments).contraction;
  EXPECT_EQ(contraction.a.storage, (Storage{DataType::f32, 0, 1, 4, 4}));
  EXPECT_EQ(contraction.b.storage, (Storage{DataType::f32, 0, 1, -2, 8}));
  EXPECT_EQ(contraction.inputs.back(), (Storage{DataType::f16, 1, 0, 1, 2}));
}

TEST(Validation, NamesWhatIsWrongWithAProblem) {
  struct Fault {
    void (*spoil)(GemmProblem&);
    Status status;
    const char* phrase;
  };
  constexpr Status invalid = Status::invalid_argument;
  constexpr Status unsupported = Status::not_supported;
  const Fault faults[] = {
      {[](GemmProblem& p) { p.k = -3; }, invalid, "k is -3"},
      {[](GemmProblem& p) { p.batch_count = -1; }, invalid, "batch_count is -1"},
      {[](GemmProblem& p) { p.m = p.n = 1L << 32; }, invalid, "d would hold"},
      {[](GemmProblem& p) { p.k = 1L << 62; }, invalid, "a would hold"},
      {[](GemmProblem& p) { p.b.scales->block.rows = 0; }, invalid, "scale block of b is 0 x 32"},
      {[](GemmProblem& p) { p.a.type = DataType::s16; }, unsupported, "a has type s16"},
      {[](GemmProblem& p) { p.c->type = DataType::cf16; }, unsupported, "c has type cf16"},
      {[](GemmProblem& p) { p.a.scales->type = DataType::s8; }, unsupported, "a.scales has type s8"},
      {[](GemmProblem& p) { p.d.scales = BlockScales{}; }, unsupported, "d has scales"},
      {[](GemmProblem& p) { p.inputs[1].type = DataType::f16; }, unsupported, "passed by value"},
      {[](GemmProblem& p) { p.inputs[1].name = "gemm.alpha"; }, invalid, "cannot be called"},
      {[](GemmProblem& p) { p.extra_outputs.resize(1); }, invalid, "2 outputs are given, but the epilogue has 1"},
      {[](GemmProblem& p) { p.has_product = false; }, invalid, "apply: k is 300"},
      {[](GemmProblem& p) { p = {.m = 1L << 32, .n = 1L << 32, .epilogue = "sum(acc)"}; }, invalid, "would hold"},
  };
  for (const auto& [spoil, status, phrase] : faults) {
    GemmProblem problem = rich_problem();
    spoil(problem);
    EXPECT_TRUE(fails_with(status, {phrase}, [&] { lower(problem); }));
  }
}

TEST(Counts, MatchWhatCutlassPrints) {
  const GemmProblem problem{.m = 3456, .n = 4096, .k = 4096, .c = Operand{}};
  EXPECT_EQ(byte_count(problem, 0), 180355072);
  EXPECT_EQ(flop_count(problem), 115992428544);
}

TEST(Counts, ChargeEachTensorAtItsOwnSize) {
  GemmProblem problem = rich_problem();
  problem.c->type = DataType::f32;
  const int entry = 130 * 300 + 300 * 192 + 4 * 130 + 4 * 3 * 6 + 2 * 130 * 192;
  EXPECT_EQ(byte_count(problem, 0), 2 * entry + 2 * 192);
  EXPECT_EQ(byte_count(problem, 1) - byte_count(problem, 0), 2 * 4 * 130 * 192);
}

TEST(Counts, ChargeEachOutputAtItsOwnShapeAndType) {
  const GemmProblem problem{.m = 10,
                            .n = 64,
                            .epilogue = "return e2m1(x[:, :32]), amax(x, axis=-1)",
                            .inputs = {{"x", DataType::bf16, InputShape::full}},
                            .has_product = false};
  EXPECT_EQ(byte_count(problem, 0), 10 * (64 * 2 + 32 / 2 + 4));
  EXPECT_EQ(flop_count(problem), 0);
}

TEST(Counts, Use64BitsAndRefuseToOverflowThem) {
  EXPECT_EQ(flop_count({.m = 1 << 17, .n = 1 << 17, .k = 1}), 1L << 36);
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"flops"}, [] { flop_count({1 << 22, 1 << 22, 1 << 22}); }));
}

}  // namespace
}  // namespace stiletto
