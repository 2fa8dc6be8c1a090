// The nodes, shapes and types that the text gives.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "epilogue/problems.h"
#include "epilogue/usage.h"
#include "numeric/types.h"

namespace stiletto::epilogue {
namespace {

// As in "f16[5,24] f32[5]".
std::string outputs_text(const GemmProblem& problem) {
  const Graph graph = parse(problem);
  EXPECT_EQ(flaw_of(graph), "") << problem.epilogue;
  std::string text;
  for (const Output& output : graph.outputs) {
    const Shape shape = graph.shapes[output.node];
    text += (text.empty() ? "" : " ") + std::string(identifier_of(output.type)) + "[";
    if (output.has_row_axis) text += std::to_string(shape.rows) + (output.has_column_axis ? "," : "");
    if (output.has_column_axis) text += std::to_string(shape.columns);
    text += "]";
  }
  return text;
}

TEST(Shapes, OutputsHaveTheShapesAndTypesOfTheRules) {
  const std::pair<const char*, const char*> cases[] = {
      {"acc, s4(acc), mask(acc)", "f16[5,24] s4[5,24] b1[5,24]"},
      {"h = bf16(acc); h, h + 0", "bf16[5,24] f16[5,24]"},
      {"split(e4m3(acc), 20, 4)", "e4m3[5,20] e4m3[5,4]"},
      {"join_pairs(s8(acc), s8(1)), concatenate(s8(acc), acc, weight)", "s8[5,48] f16[5,49]"},
      {"bias, bias, weight, row(), column(halves(acc)[0])", "f16[5,24] f16[1,24] f16[5,1] f16[5,1] f16[1,12]"},
      {"sum(acc), max(acc, -1), min(acc, -2), amax(acc, keepdims=True)", "f32[] f32[5] f32[24] f32[1,1]"},
      {"rsqrt(mean(acc, -1) + gain), sum(acc, -1) * weight, sum(acc, -2) + bias", "f32[5] f32[5,1] f32[24]"},
      {"acc / sum(acc, -1), bf16(sum(acc, -1)), sum(sum(acc, -1), -2)", "f16[5,24] bf16[5] f32[]"},
      {"sum(acc, -1, block=10), mean(acc, block=(2, 5)), prod(acc, block=(2, None))", "f32[5,3] f32[3,5] f32[3]"},
      {"acc * amax(acc, block=(2, 5)), sum(acc, -1, block=8) / sum(acc, -1, block=10)", "f16[5,24] f32[5,24]"},
      {"quantize(acc, e2m1, (1, 16), ue4m3), quantize(acc, s8)", "e2m1[5,24] ue4m3[5,2] s8[5,24] f32[1,1]"},
      {"cosines[position], tile(cosines[position], acc)", "f16[5,4] f16[5,24]"},
  };
  for (const auto& [text, outputs] : cases) EXPECT_EQ(outputs_text(problem_of(text)), outputs) << text;
}

TEST(Shapes, TheProblemGivesTheTypesThatTheTextLeavesOpen) {
  GemmProblem problem = problem_of("acc, acc, bf16(acc), sum(acc), acc");
  problem.extra_outputs = {{DataType::s8}, {DataType::s8}, {DataType::s8}};
  EXPECT_EQ(outputs_text(problem), "f16[5,24] s8[5,24] bf16[5,24] f32[] f16[5,24]");
}

TEST(Shapes, SizesOfZeroAndOneAreSizesLikeAnyOther) {
  const char* text = "acc * mean(acc, -1, block=4), sum(acc, -2), quantize(acc, s8, (2, 2))";
  EXPECT_EQ(outputs_text(problem_of(text, {0, 0})), "f16[0,0] f32[0] s8[0,0] f32[0,0]");
  EXPECT_EQ(outputs_text(problem_of(text, {1, 1})), "f16[1,1] f32[1] s8[1,1] f32[1,1]");
  EXPECT_EQ(outputs_text(problem_of("a, b = pairs(acc); join_halves(a * bias, b)", {3, 0})), "f16[3,0]");
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"1 columns"}, [] { parse(problem_of("halves(acc)", {3, 1})); }));
}

TEST(Shapes, WithoutAProductThereIsNoAccumulator) {
  GemmProblem problem = problem_of("bias * 2");
  problem.has_product = false;
  EXPECT_EQ(outputs_text(problem), "f16[1,24]");
  for (const char* text : {"bias + acc", " # nothing"}) {
    problem.epilogue = text;
    EXPECT_TRUE(fails_with(Status::invalid_argument, {"without a product"}, [&] { parse(problem); })) << text;
  }
}

TEST(Shapes, EachFormIsTheNodeThatEnginesLookFor) {
  constexpr std::int64_t whole = Block::whole;
  const std::pair<const char*, Node> cases[] = {
      {"halves(acc)[1]", Take{0, 12, 12, 12, 12}},
      {"halves(acc, block=8)[1]", Take{0, 4, 4, 8, 12}},
      {"pairs(acc)[0]", Take{0, 0, 1, 2, 12}},
      {"tile(acc, 48)", Take{0, 0, 24, 0, 48}},
      {"join_halves(acc, -acc)", Join{{0, 1}, {24, 24}, 48}},
      {"join_halves(acc, -acc, block=8)", Join{{0, 1}, {4, 4}, 48}},
      {"sum(acc)", Reduce{Reduction::sum, 0, {whole, whole}}},
      {"amax(acc, axis=-1)", Reduce{Reduction::amax, 0, {1, whole}}},
      {"max(acc, axis=-2, block=2)", Reduce{Reduction::max, 0, {2, 1}}},
      {"acc / sum(acc, axis=-1)", Apply{Primitive::divide, {0, 1}}},
      {"uniform(acc, 18446744073709551615)", Random{~std::uint64_t{0}, {}, {5, 24}}},
      {"uniform(acc, step + 3)", Random{3, 0, {5, 24}}},
  };
  for (const auto& [text, node] : cases) EXPECT_EQ(graph_of(text).nodes.back(), node) << text;

  const std::vector<Node> quantizer = {Accumulator{{5, 24}}, Reduce{Reduction::amax, 0, {1, 8}},
                                       Scale{1, DataType::e4m3, DataType::f32, false}, Spread{2, {1, 8}, {5, 24}},
                                       Apply{Primitive::unscale, {0, 3}}};
  EXPECT_EQ(graph_of("quantize(acc, e4m3, (1, 8))").nodes, quantizer);
}

TEST(Shapes, DropoutDividesOnlyAScalar) {
  const Graph graph = graph_of("dropout(acc, gain, 1)");
  const auto division = std::ranges::find_if(graph.nodes, [](const Node& node) {
    return std::holds_alternative<Apply>(node) && std::get<Apply>(node).primitive == Primitive::divide;
  });
  EXPECT_EQ(graph.shapes.at(division - graph.nodes.begin()), Shape{});
}

TEST(Usage, FollowsFromTheTextAlone) {
  const Usage usage = usage_of(
      "both = halves(acc); first = 0; fixed = 3\n"
      "x = both[first] * cos[position] + optional(bias, -1.5) + optional(default=inf, input=limit)\n"
      "dropout(x, p, step), uniform(x, seed=other + 1), e4m3(x, stochastic, third), uniform(x, fixed)");
  using Names = std::set<std::string>;
  EXPECT_EQ(usage.defaults, (std::map<std::string, double>{{"bias", -1.5}, {"limit", INFINITY}}));
  EXPECT_EQ(usage.tables, Names{"cos"});
  EXPECT_EQ(usage.indices, Names{"position"});
  EXPECT_EQ(usage.seeds, (Names{"step", "other", "third"}));
}

}  // namespace
}  // namespace stiletto::epilogue
