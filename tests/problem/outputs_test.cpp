#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "problem/calls.h"
#include "problem/inference.h"
#include "problem/lowering.h"
#include "support/errors.h"

namespace stiletto {
namespace {

using enum DataType;

GemmProblem problem_with(std::string text, std::vector<EpilogueInput> inputs = {}) {
  return {.m = 5,
          .n = 256,
          .k = 3,
          .batch_count = 2,
          .d = {bf16},
          .epilogue = std::move(text),
          .inputs = std::move(inputs)};
}

// The outputs are as `outputs_of` describes them.
GemmArguments described_arguments(const GemmProblem& problem) {
  GemmArguments arguments = packed_arguments(problem);
  std::vector<TensorView> views;
  for (const OutputDescription& output : outputs_of(problem))
    views.push_back({address(50 + std::ssize(views)),
                     output.type,
                     {problem.batch_count, output.rows, output.columns},
                     {output.batch_stride, output.row_stride, output.column_stride}});
  arguments.d = views.front();
  arguments.extra_outputs.assign(views.begin() + 1, views.end());
  return arguments;
}

testing::AssertionResult is_refused(const GemmProblem& problem, const GemmArguments& arguments, const char* phrase) {
  return fails_with(Status::invalid_argument, {phrase}, [&] { lower(problem, arguments); });
}

TEST(Outputs, TakeTheirShapesAndTypesFromTheText) {
  GemmProblem problem = problem_with("g, u = halves(acc); return f16(g * u), u, g, max(acc, axis=-2)");
  problem.extra_outputs = {{s4, Layout::column_major}};
  const std::vector<OutputDescription> outputs = outputs_of(problem);
  const auto facts = [&](int index) {
    const OutputDescription& output = outputs.at(index);
    return std::tuple(output.type, output.rows, output.columns, output.row_stride, output.column_stride);
  };
  EXPECT_EQ(facts(0), std::tuple(f16, 5, 128, 128, 1));
  EXPECT_EQ(facts(1), std::tuple(s4, 5, 128, 1, 5));
  EXPECT_EQ(facts(2), std::tuple(bf16, 5, 128, 128, 1));
  EXPECT_EQ(facts(3), std::tuple(f32, 1, 256, 256, 1));
  EXPECT_TRUE(!outputs[3].has_row_axis && outputs[3].has_column_axis);
  EXPECT_EQ(lower(problem, described_arguments(problem)).contraction, lower(problem));
}

TEST(Outputs, ScalesLieAsTheNextGemmReadsThem) {
  const auto strides_for = [](const std::string& block) {
    GemmProblem problem = problem_with("quantize(acc, e4m3, block=" + block + ")");
    problem.n = 257;
    EXPECT_EQ(lower(problem, described_arguments(problem)).contraction, lower(problem));
    const OutputDescription scales = outputs_of(problem).at(1);
    return Extents{scales.batch_stride, scales.row_stride, scales.column_stride};
  };
  EXPECT_EQ(strides_for("(1, 128)"), (Extents{24, 1, 8}));
  EXPECT_EQ(strides_for("(4, 1)"), (Extents{520, 260, 1}));
  EXPECT_EQ(strides_for("(4, 128)"), (Extents{6, 3, 1}));
}

TEST(Outputs, AReducedAxisMayBeLeftOut) {
  struct Form {
    const char* text;
    std::int64_t batch_count;
    Extents shape;
  };
  const Form forms[] = {{"sum(acc, axis=-1)", 1, {5}},
                        {"sum(acc, axis=-1)", 1, {5, 1}},
                        {"sum(acc, axis=-1)", 1, {1, 5}},
                        {"sum(acc, axis=-1)", 5, {5, 5}},
                        {"sum(acc, axis=-2)", 1, {256}},
                        {"sum(acc, axis=-2)", 2, {2, 256}},
                        {"sum(acc)", 1, {}},
                        {"sum(acc)", 1, {1, 1}},
                        {"sum(acc)", 2, {2}}};
  for (const auto& [text, batch_count, shape] : forms) {
    GemmProblem problem = problem_with(text);
    problem.batch_count = batch_count;
    GemmArguments arguments = packed_arguments(problem);
    arguments.d = packed_view(address(50), f32, shape);
    EXPECT_EQ(lower(problem, arguments).contraction, lower(problem)) << text << " of rank " << shape.rank();
    EXPECT_EQ(infer_problem(arguments, text).batch_count, batch_count);
  }
}

TEST(Outputs, EachFaultIsNamed) {
  const GemmProblem problem = problem_with("return acc, sum(acc, axis=-1), mask(acc > 0)");
  const std::pair<void (*)(GemmArguments&), const char*> faults[] = {
      {[](GemmArguments& x) { x.extra_outputs.pop_back(); }, "the epilogue has 3 outputs, but the call has 2"},
      {[](GemmArguments& x) { x.extra_outputs[0].shape[1] = 4; }, "output 1 has shape [2, 4, 1]"},
      {[](GemmArguments& x) { x.extra_outputs[0] = packed_view(address(51), f32, {5}); }, "the batch count is 2"},
      {[](GemmArguments& x) { x.extra_outputs[1].type = u8; }, "output 2 has type u8, but the epilogue gives b1"},
      {[](GemmArguments& x) { x.extra_outputs[1].strides[1] = 255; }, "overlaps itself"},
      {[](GemmArguments& x) { x.extra_outputs[0].data = x.d.data; }, "d overlaps output 1"},
      {[](GemmArguments& x) { x.extra_outputs[1].data = x.b.data.data; }, "output 2 overlaps b"},
  };
  for (const auto& [spoil, phrase] : faults) {
    GemmArguments arguments = described_arguments(problem);
    spoil(arguments);
    EXPECT_TRUE(is_refused(problem, arguments, phrase));
  }
}

TEST(Outputs, DMayBeCWhateverTheEpilogue) {
  GemmProblem problem = problem_with("acc / sum(acc, axis=-1)");
  problem.c = problem.d;
  GemmArguments arguments = described_arguments(problem);
  arguments.c = arguments.d;
  EXPECT_NO_THROW(lower(problem, arguments));
  problem.epilogue = "x, y = halves(acc); join_halves(y, x)";
  EXPECT_NO_THROW(lower(problem, arguments));
}

TEST(Inputs, AnOptionalTensorThatIsLeftOutIsPassedByValue) {
  const GemmProblem problem = problem_with("acc * optional(gain, 3)", {{"gain", f16, InputShape::per_column}});
  GemmArguments arguments = packed_arguments(problem);
  arguments.inputs.clear();
  const auto [contraction, bindings] = lower(problem, arguments);
  EXPECT_EQ(contraction.epilogue.inputs.back(), (EpilogueInput{.name = "gain", .rows = 1, .columns = 256}));
  EXPECT_EQ(contraction.epilogue.shapes, lower(problem).epilogue.shapes);
  EXPECT_EQ(bindings.inputs.back().value, 3);
}

TEST(Inputs, ASeedIsAWholeNumberThatADoubleHolds) {
  const GemmProblem problem = problem_with("dropout(acc, 0.5, seed)", {{"seed"}});
  GemmArguments arguments = packed_arguments(problem);
  for (const double seed : {0.5, 0x1p53 + 2, double{NAN}, double{INFINITY}}) {
    arguments.inputs["seed"] = seed;
    EXPECT_TRUE(is_refused(problem, arguments, "a seed must be a whole number"));
  }
  arguments.inputs["seed"] = 1 - 0x1p53;
  EXPECT_EQ(lower(problem, arguments).bindings.inputs.back().value, 1 - 0x1p53);
}

TEST(Inputs, TheTextSaysWhichAreTablesAndIndices) {
  const GemmProblem problem = problem_with("x, y = halves(acc); x * cos[position] + y * gain",
                                           {{"cos", f16, InputShape::table, Layout::row_major, 99, 128},
                                            {"gain", e2m1, InputShape::per_column, Layout::row_major, 0, 128},
                                            {"position", s64, InputShape::per_row}});
  GemmArguments arguments = described_arguments(problem);
  for (const Extents& shape : {Extents{5}, {5, 1}, {2, 5}, {2, 5, 1}}) {
    arguments.inputs["position"] = packed_view(address(40), s64, shape);
    EXPECT_EQ(infer_problem(arguments, problem.epilogue), problem);
    EXPECT_EQ(lower(problem, arguments).contraction.inputs.back(), (Storage{s64, shape[0] == 2 ? 5 : 0, 1, 0}));
  }
  std::get<TensorView>(arguments.inputs["cos"]).shape[0] = 1;
  EXPECT_TRUE(is_refused(problem, arguments, "must end in [99, 128]"));
}

TEST(Inputs, WithoutAProductTheyGiveTheSizes) {
  GemmArguments arguments{.inputs = {{"narrow", packed_view(address(1), f32, {3, 1, 4})},
                                     {"rows", packed_view(address(2), f32, {7, 1})},
                                     {"wide", packed_view(address(3), f32, {8})}}};
  const GemmProblem problem = infer_problem_without_product(arguments, "wide[:, 4:] * narrow + rows");
  EXPECT_EQ((Extents{problem.batch_count, problem.m, problem.n, problem.k}), (Extents{3, 7, 8, 0}));
  arguments.d = packed_view(address(4), f32, {3, 7, 4});
  EXPECT_EQ(lower(problem, arguments).bindings.inputs.size(), 3);
  arguments.alpha = 2;
  EXPECT_TRUE(is_refused(problem, arguments, "apply: alpha is 2"));
}

}  // namespace
}  // namespace stiletto
