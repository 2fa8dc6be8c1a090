// What epilogues promise beyond a result within the reference's bounds. On a GPU, plans of several kinds take part.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "gemm/plan_kinds.h"
#include "gemm/trials.h"
#include "runtime/compiler.h"
#include "support/backends.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

using enum DataType;
using testing::Each;

// Every edge is ragged, in every tiling.
GemmProblem ragged(const std::string& epilogue, const std::vector<EpilogueInput>& inputs = {}) {
  return {.m = 139, .n = 200, .k = 512, .a = bf16_rows, .b = bf16_columns, .epilogue = epilogue, .inputs = inputs};
}

// The same graph on an input, which takes the place of `acc`.
GemmProblem without_product(GemmProblem problem) {
  for (std::size_t place = 0; (place = problem.epilogue.find("acc")) != std::string::npos;)
    problem.epilogue.replace(place, 3, "x");
  problem.inputs.push_back({"x", f32, InputShape::full});
  problem.k = 0;
  problem.has_product = false;
  return problem;
}

// Makes every element of `acc`, or of the input in its place, that whole number.
void set_acc(const GemmTensors& tensors, double value) {
  const GemmArguments& arguments = tensors.arguments();
  if (arguments.inputs.contains("x"))
    return fill(std::get<TensorView>(arguments.inputs.at("x")), Distribution::constant(value));
  fill(arguments.a.data, Distribution::constant(value));
  fill(arguments.b.data, Distribution::constant(1.0 / static_cast<double>(arguments.a.data.shape[-1])));
}

class EpilogueValues : public OnEachBackend {
 protected:
  void add(const GemmCase& gemm, std::size_t plan_limit = 6) {
    trials.add(gemm, of_every_kind(Manifest(gemm.problem, {.backend = GetParam()}).operations(), plan_limit));
  }
  void add_with_and_without_product(GemmCase gemm) {
    add(gemm);
    gemm.problem = without_product(gemm.problem);
    add(gemm);
  }

  Trials trials;
};
RUN_ON_EACH_BACKEND(EpilogueValues);

// Beyond an edge `acc` is 0, which would win each of these reductions or change it.
TEST_P(EpilogueValues, ReductionsIgnoreThePaddingOfEdgeTiles) {
  for (const char* axis : {", axis=-1", ", axis=-2", "", ", axis=-1, block=64"}) {
    const std::string text =
        fmt::format("return max(acc{0}), min(-acc{0}), prod(acc + 4{0}), amax(acc + 2{0}), sum(acc + 4{0})", axis);
    add_with_and_without_product({.problem = ragged(text), .spacing = Spacing::padded});
  }
  trials.for_each([](const Operation& operation, GemmTensors& tensors) {
    set_acc(tensors, -3);
    tensors.reset_output();
    operation.run(tensors.arguments());
    EXPECT_THAT(read_values(tensors.result(0)), Each(-3));
    EXPECT_THAT(read_values(tensors.result(1)), Each(3));
    EXPECT_THAT(read_values(tensors.result(2)), Each(1));
    EXPECT_THAT(read_values(tensors.result(3)), Each(1));
    const std::vector<double> sums = read_values(tensors.result(4));
    std::vector<double> counts(sums.size(), 139.0 * 200 / static_cast<double>(sums.size()));
    if (operation.problem().epilogue.find("block") != std::string::npos)
      for (std::size_t index = 0; index < counts.size(); ++index) counts[index] = index % 4 == 3 ? 8 : 64;
    EXPECT_EQ(sums, counts);
  });
}

TEST_P(EpilogueValues, InputsAndBlocksKeepTheirOwnEdges) {
  constexpr Layout rows = Layout::row_major;
  for (const GemmProblem& problem :
       {ragged("acc + x", {{"x", f32, InputShape::full, rows, 1}}),
        ragged("max(acc, axis=-1, block=32) + sum(x, axis=-1, block=32)", {{"x", f32, InputShape::full, rows, 0, 220}}),
        ragged("spread(max(acc, axis=-1, block=32), (139, 196), (1, 32))"),
        ragged("concatenate(acc, spread(sum(acc, axis=-1), acc, (1, None)))[:, :200]")})
    add({.problem = problem, .spacing = Spacing::padded}, 3);
  trials.expect_right_and_repeatable();
}

TEST_P(EpilogueValues, ReductionsRepeatTheirBitsWhateverTheWorkspaceHolds) {
  for (const char* text : {"h = tanh(acc); return bf16(h), sum(h * h, axis=-1), sum(h, axis=-2), sum(h)",
                           "e = exp(acc - max(acc, axis=-1)); e / sum(e, axis=-1) - mean(acc, axis=-2)"}) {
    GemmCase gemm = {.problem = ragged(text), .alpha = 1.0 / 16, .numbers = Numbers::gaussian};
    gemm.problem.batch_count = 2;
    if (device().is_cuda()) gemm.problem.m = gemm.problem.n = 600;
    add(gemm);
    add({.problem = without_product(gemm.problem), .numbers = Numbers::gaussian});
  }
  trials.expect_right_and_repeatable();
}

TEST_P(EpilogueValues, ANewScalarOrSeedCompilesNothing) {
  const ScratchFolder folder;
  const ScopedVariable empty_cache("STILETTO_CACHE", folder.path().c_str());
  const GemmProblem problem = ragged("dropout(acc * gain + 103, chance, seed)", {{"gain"}, {"chance"}, {"seed"}});
  GemmTensors tensors({.problem = problem}, device());
  const GemmArguments& arguments = tensors.arguments();
  const auto result_with = [&](double gain, double chance, double seed) {
    gemm(arguments.a, arguments.b, arguments.d,
         {.epilogue = problem.epilogue, .inputs = {{"gain", gain}, {"chance", chance}, {"seed", seed}}});
    return tensors.result_bytes();
  };
  const std::int64_t at_start = compilation_count();
  const std::string first = result_with(2, 0.5, 1);
  const std::int64_t after_first = compilation_count();
  EXPECT_EQ(after_first > at_start, device().is_cuda());
  for (const std::string& other : {result_with(1, 0.5, 1), result_with(0, 0.5, 1), result_with(2, 0, 1),
                                   result_with(2, 0.5, 2), result_with(2, 0.5, 1 + 0x1p32)})
    EXPECT_TRUE(other != first);
  EXPECT_TRUE(result_with(2, 0.5, 1) == first);
  EXPECT_EQ(compilation_count(), after_first);
}

TEST_P(EpilogueValues, DropoutKeepsItsRateAndDropsTheSameElementsEverywhere) {
  GemmCase gemm = {.problem = ragged("dropout(acc, 0.75, seed)", {{"seed", s64, InputShape::scalar}}),
                   .distributions = {{"seed", Distribution::constant(0x1p40 + 7)}}};
  gemm.problem.batch_count = 2;
  GemmTensors on_host(gemm, Device::host());
  set_acc(on_host, 1);
  reference::gemm(gemm.problem, on_host.arguments());
  const std::vector<double> expected = read_values(on_host.result());
  ASSERT_THAT(expected, Each(testing::AnyOf(0, 4)));
  const auto count = static_cast<double>(expected.size());
  EXPECT_NEAR(static_cast<double>(std::ranges::count(expected, 0)) / count, 0.75, 4 * std::sqrt(0.75 * 0.25 / count));
  const auto second_entry = expected.begin() + std::ssize(expected) / 2;
  EXPECT_FALSE(std::equal(second_entry, expected.end(), expected.begin())) << "the batch's entries drop alike";

  add_with_and_without_product(gemm);
  trials.for_each([&](const Operation& operation, GemmTensors& tensors) {
    set_acc(tensors, 1);
    tensors.reset_output();
    operation.run(tensors.arguments());
    const Comparison comparison = compare(tensors.result(), on_host.result(), Tolerance::ulps(4));
    EXPECT_TRUE(comparison.passed()) << to_string(comparison);
  });
}

// Whole numbers make the values that are quantized the same on every plan.
TEST_P(EpilogueValues, AFusedQuantizeEqualsQuantizeAndFeedsTheNextGemm) {
  const std::string gate = "gate, up = halves(acc); h = relu(gate) * up; ";
  GemmCase fused = {.problem = ragged(gate + "quantize(h, e4m3, block=(1, 128))")};
  fused.problem.n = 768;
  fused.problem.d = {e4m3};
  GemmCase plain = fused;
  plain.problem.epilogue = gate + "h";
  plain.problem.d = {f32};
  GemmTensors values(plain, Device::host());
  reference::gemm(plain.problem, values.arguments());
  const Quantized expected = quantize(values.result(), {e4m3, {1, 128}});

  const GemmProblem next = {.m = 139, .n = 128, .k = 384, .a = blockwise_a, .b = blockwise_b};
  const GemmTensors next_tensors({.problem = next}, device());
  add(fused);
  trials.for_each([&](const Operation& operation, GemmTensors& tensors) {
    tensors.reset_output();
    operation.run(tensors.arguments());
    GemmArguments arguments = next_tensors.arguments();
    arguments.a = {tensors.arguments().d, tensors.arguments().extra_outputs.at(0), {1, 128}};
    gemm(arguments.a, arguments.b, arguments.d);
    for (const Comparison& found :
         {compare(tensors.result(0), expected.data), compare(tensors.result(1), *expected.scales)})
      EXPECT_TRUE(found.passed()) << to_string(found);
    const reference::Verdict verdict = reference::verify(next, arguments, reference::Accumulation::tensor_cores);
    EXPECT_TRUE(verdict.passed) << "the next GEMM: " << verdict.summary;
  });
}

// The table lies among finite numbers, so a near miss would give no NaN, and a far one would fault.
TEST_P(EpilogueValues, AnIndexOutOfRangeGivesNanAndReadsNothing) {
  const std::vector<double> samples = {0, 4, 5, -1, 2, 0x1p31, -0x1p31, 0x1p32, 0x1p32 + 1, 0x1p40, -0x1p63};
  const GemmProblem problem = ragged("acc + table[index]", {{"table", f32, InputShape::table, Layout::row_major, 5},
                                                            {"index", s64, InputShape::per_row}});
  std::vector<double> indices, expected;
  for (std::int64_t row = 0; row < problem.m; ++row) {
    const double index = indices.emplace_back(samples[row % samples.size()]);
    for (int column = 0; column < 200; ++column)
      expected.push_back(index >= 0 && index < 5 ? 1 + 200 * index + column : std::numeric_limits<double>::quiet_NaN());
  }
  const Tensor surroundings(f32, {7, 200}, Layout::row_major, device()), right(f32, {problem.m, 200});
  fill(surroundings, Distribution::sequential(-200, 1));
  write_values(expected, right);

  add_with_and_without_product({.problem = problem});
  trials.for_each([&](const Operation& operation, GemmTensors& tensors) {
    GemmArguments arguments = tensors.arguments();
    arguments.inputs["table"] =
        packed_view(static_cast<float*>(surroundings.view().data) + 200, f32, {5, 200}, Layout::row_major, device());
    write_values(indices, std::get<TensorView>(arguments.inputs["index"]));
    set_acc(tensors, 1);
    fill(arguments.d, Distribution::constant(0));
    operation.run(arguments);
    const Comparison comparison = compare(tensors.result(), right);
    EXPECT_TRUE(comparison.passed()) << to_string(comparison);
  });
}

}  // namespace
}  // namespace stiletto
