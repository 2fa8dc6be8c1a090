// The nodes, shapes and types that the text gives.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "epilogue/problems.h"
#include "epilogue/rows.h"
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

GemmProblem product_of(DataType operands, DataType d, const std::string& text, Shape shape = {5, 24}) {
  GemmProblem problem = problem_of(text, shape);
  problem.a.type = problem.b.type = operands;
  problem.d.type = d;
  return problem;
}

testing::AssertionResult is_invalid(const GemmProblem& problem, std::string_view phrase) {
  return fails_with(Status::invalid_argument, {phrase}, [&] { parse(problem); }) << problem.epilogue;
}

TEST(Precision, IsF64ForF64SumsAndForWideIntegersThatMeetNoFloat) {
  using enum DataType;
  const std::tuple<DataType, DataType, const char*, DataType> cases[] = {
      {f64, f16, "acc", f64},          {cf64, cf32, "acc", f64},   {f32, f64, "acc", f32},
      {s8, s32, "acc * gain", f64},    {s8, s8, "acc", f32},       {u4, s8, "acc + position", f64},
      {s8, s32, "acc + bias", f32},    {b1, f32, "s32(acc)", f64}, {s8, s32, "bf16(acc)", f32},
      {s8, s32, "acc, sum(acc)", f64}, {s8, s32, "sum(acc)", f32}};
  for (const auto& [operands, d, text, precision] : cases)
    EXPECT_EQ(parse(product_of(operands, d, text)).precision, precision) << name_of(operands) << ": " << text;

  GemmProblem scaled = product_of(s8, s32, "acc"), alone = product_of(f32, f16, "residual, f64(residual)");
  scaled.a.scales.emplace();
  alone.has_product = false;
  EXPECT_EQ(parse(scaled).precision, f32);
  EXPECT_EQ(parse(alone).precision, f64);
}

TEST(Precision, DecidesWhatIsARoundingAndWhatIsInRange) {
  const Graph graph = parse(product_of(DataType::f64, DataType::f64, "f32(acc) * 1e300, sum(f64(acc))"));
  EXPECT_EQ(graph.nodes[1], Node(Cast{DataType::f32, {0}}));
  EXPECT_EQ(graph.nodes.size(), 5);
  EXPECT_EQ(graph.outputs[1].type, DataType::f64);
  EXPECT_TRUE(is_refused("acc + optional(x, 1e300)", {"range of f32"}));
}

TEST(ComplexValues, AnAccumulatorThatIsOnlyStoredStaysBare) {
  for (const char* text : {"acc", "cf16(acc)", "complex(real(acc), imag(acc))"}) {
    const Graph graph = parse(product_of(DataType::cf32, DataType::cf16, text));
    EXPECT_EQ(graph.nodes, std::vector<Node>{(Accumulator{{5, 48}})}) << text;
    EXPECT_EQ(graph.outputs, (std::vector<Output>{{.node = 0, .type = DataType::f16, .is_complex = true}})) << text;
  }
}

TEST(ComplexValues, OutputsAreComplexIfTheirValuesOrDAre) {
  const Graph graph = parse(product_of(DataType::cf16, DataType::cf16, "abs(acc), abs(acc), sum(acc, axis=-1)"));
  const auto summary = [&](const Output& output) { return std::pair(output.type, graph.shapes[output.node].columns); };
  EXPECT_EQ(summary(graph.outputs[0]), std::pair(DataType::f16, std::int64_t{48}));
  EXPECT_EQ(summary(graph.outputs[1]), std::pair(DataType::f16, std::int64_t{24}));
  EXPECT_EQ(summary(graph.outputs[2]), std::pair(DataType::f32, std::int64_t{2}));
}

TEST(ComplexValues, WhatHasNoComplexMeaningIsRefusedByName) {
  for (const std::string name : {"relu", "sqrt", "sigmoid_grad", "max", "prod", "bf16", "mask"})
    EXPECT_TRUE(is_invalid(product_of(DataType::cf32, DataType::cf32, name + "(acc)"), "'" + name + "' needs real"));
  EXPECT_TRUE(is_refused("acc < 2j", {"'<' needs real"}));
  EXPECT_TRUE(is_refused("quantize(acc * 1j, e4m3)", {"'quantize' needs real"}));
  EXPECT_TRUE(is_refused("complex(1j, acc)", {"'complex' needs real"}));
  EXPECT_TRUE(is_refused("acc + 1j", {"its output has type f16"}));
  EXPECT_TRUE(is_refused("acc ** 2j", {"whole number"}));
  EXPECT_TRUE(is_refused("real(optional(z, 1))", {"make it 0"}, {{"z", DataType::cf32, InputShape::full}}));
}

TEST(Confines, GroupsOfRowsRefuseWhatWouldSpanTwoOfThem) {
  const auto grouped = [](const std::string& text, Shape shape = {5, 24}, Grouping kind = Grouping::row_ends) {
    GemmProblem problem = problem_of(text, shape);
    problem.groups = Groups{kind};
    return problem;
  };
  EXPECT_TRUE(is_invalid(grouped("mean(acc, axis=-2)"), "differs from group to group"));
  EXPECT_TRUE(is_invalid(grouped("mean(acc)"), "differs from group to group"));
  EXPECT_TRUE(is_invalid(grouped("quantize(acc, e4m3, block=(2, 8))"), "across two groups"));
  EXPECT_TRUE(is_invalid(grouped("acc, row(3)"), "the groups divide 5"));
  EXPECT_NO_THROW(parse(grouped("mean(acc, block=(2, 8))", {5, 24}, Grouping::depth_ends)));

  for (const std::int64_t m : {0, 1, 5}) {
    const Graph graph =
        parse(grouped("bias, mean(acc, axis=-1), sum(acc, axis=-2, keepdims=True), mean(bias)", {m, 24}));
    const std::vector<bool> flags = has_rows(graph, m);
    for (int i = 0; i < 4; ++i)
      EXPECT_EQ(flags[graph.outputs[i].node], i < 2) << "output " << i << " of " << m << " rows";
  }
}

TEST(Confines, AWrittenTriangleTakesOnlyWorkOnSingleElements) {
  const auto triangular = [](const std::string& text) {
    GemmProblem problem = product_of(DataType::cf32, DataType::cf32, text, {6, 6});
    problem.d.form.structure = Structure::hermitian;
    return problem;
  };
  EXPECT_NO_THROW(parse(triangular("conj(acc) * bias + (row() == column()), cf16(acc)")));
  for (const char* text : {"acc - sum(acc)", "a, b = pairs(acc); join_pairs(b, a)", "concatenate(acc, acc)"})
    EXPECT_TRUE(is_invalid(triangular(text), "neither reduce nor move"));
  EXPECT_TRUE(is_invalid(triangular("acc, cf32(bias)"), "make it 6 x 6"));
  EXPECT_TRUE(is_invalid(triangular("acc, abs(acc)"), "complex as the product is"));
}

}  // namespace
}  // namespace stiletto::epilogue
