// Each kind of node against values that are known without it, on every kind of vector unit.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <functional>

#include "cpu/engine.h"
#include "cpu/targets.h"
#include "epilogue/draws.cuh"
#include "numeric/types.h"
#include "problem/inference.h"
#include "problem/lowering.h"
#include "stiletto/stiletto.h"
#include "support/tensors.h"
#include "tensor/views.h"

namespace stiletto::cpu {
namespace {

using enum DataType;
using Values = std::vector<double>;
using Formula = std::function<double(int row, int column)>;

Values values_of(int rows, int columns, const Formula& formula) {
  Values values;
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < columns; ++column) values.push_back(formula(row, column));
  return values;
}

Tensor matrix_of(int rows, int columns, const Formula& formula, DataType type = f32,
                 Layout layout = Layout::row_major) {
  Tensor matrix(type, {rows, columns}, layout);
  write_values(values_of(rows, columns, formula), matrix);
  return matrix;
}

double whole(int row, int column) { return (row * 31 + column * 17 + column / 13) % 23 - 11; }
double uneven(int row, int column) { return std::sin(row * 1.3 + column * 0.7) * std::exp2((row + column / 32) % 9); }

// The outputs of an epilogue without a product, one after the other.
Values outputs_with(const Kernels& kernels, int threads, const std::string& text, const Inputs& inputs, Layout layout) {
  GemmArguments arguments{.inputs = inputs};
  const GemmProblem problem = infer_problem_without_product(arguments, text);
  std::vector<Tensor> outputs;
  for (const OutputDescription& output : outputs_of(problem))
    outputs.emplace_back(output.type, Extents{problem.batch_count, output.rows, output.columns}, layout);
  arguments.d = outputs.front();
  arguments.extra_outputs.assign(outputs.begin() + 1, outputs.end());
  const auto [contraction, bindings] = lower(problem, arguments);
  const Engine engine(contraction);
  std::vector<float> workspace(engine.workspace_bytes() / sizeof(float), NAN);
  engine.run(kernels, bindings, workspace.data(), threads);
  Values all;
  for (const Tensor& output : outputs) std::ranges::copy(read_values(output), std::back_inserter(all));
  return all;
}

Values result_of(const std::string& text, const Inputs& inputs, int threads = 2) {
  return outputs_with(best_kernels(), threads, text, inputs, Layout::row_major);
}

bool are_same(const Values& left, const Values& right) {
  return std::ranges::equal(left, right, [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

void expect_outputs(const std::string& text, const Inputs& inputs, const Values& expected) {
  for (const Kernels* kernels : all_kernels())
    for (const Layout layout : {Layout::row_major, Layout::column_major})
      EXPECT_TRUE(are_same(outputs_with(*kernels, 3, text, inputs, layout), expected))
          << text << " on " << kernels->target << ", " << name_of(layout);
}

TEST(CpuGraphs, CutsAndJoinsMoveTheRightColumns) {
  constexpr int m = 5, n = 2400;
  const auto numbered = [](int row, int column) { return row * 10000 + column; };
  const Tensor x = matrix_of(m, n, numbered);
  const auto expect_sources = [&](const char* text, int width, int (*source)(int)) {
    expect_outputs(text, {{"x", x}}, values_of(m, width, [&](int i, int j) { return numbered(i, source(j)); }));
  };
  expect_sources("x[:, 7:2100]", 2093, [](int j) { return j + 7; });
  expect_sources("a, b = pairs(x); b", 1200, [](int j) { return 2 * j + 1; });
  expect_sources("a, b = pairs(x); join_pairs(b, a)", n, [](int j) { return j ^ 1; });
  expect_sources("a, b = halves(x); join_pairs(a, b)", n, [](int j) { return j / 2 + j % 2 * 1200; });
  expect_sources("a, b = halves(x, block=6); join_halves(b, a, block=6)", n,
                 [](int j) { return j / 6 * 6 + (j + 3) % 6; });
  expect_sources("a, b = halves(x, block=400); b", 1200, [](int j) { return j / 200 * 400 + 200 + j % 200; });
  expect_sources("concatenate(x[:, -1:], x, x[:, :2])", n + 3, [](int j) { return (j + n - 1) % n; });
  expect_sources("tile(x[:, 5:80], x)", n, [](int j) { return 5 + j % 75; });
}

TEST(CpuGraphs, NeighboursOfNeighboursAreComputedOnce) {
  std::string text = "y = x\n";
  for (int round = 0; round < 60; ++round) text += "y = maximum(y[:, 1:], y[:, :-1])\n";
  const Tensor x = matrix_of(2, 700, [](int row, int column) { return row + column; });
  expect_outputs(text + "y", {{"x", x}}, values_of(2, 640, [](int row, int column) { return row + column + 60; }));
}

TEST(CpuGraphs, ReductionsCoverEachBlockExactly) {
  for (const auto& [m, n] : {std::pair(1, 1), {3, 9001}, {301, 37}, {35, 600}}) {
    const int rows = m, columns = n;
    const Tensor x = matrix_of(m, n, whole, s8, m > n ? Layout::column_major : Layout::row_major);
    const auto sums = [&](int height, int width) {
      return values_of((rows + height - 1) / height, (columns + width - 1) / width, [&](int i, int j) {
        double sum = 0;
        for (int row = i * height; row < std::min(rows, (i + 1) * height); ++row)
          for (int column = j * width; column < std::min(columns, (j + 1) * width); ++column) sum += whole(row, column);
        return sum;
      });
    };
    expect_outputs("sum(x)", {{"x", x}}, sums(m, n));
    expect_outputs("sum(x, axis=-1)", {{"x", x}}, sums(1, n));
    expect_outputs("sum(x, axis=-2)", {{"x", x}}, sums(m, 1));
    for (const int block : {7, 20, 4100}) {
      expect_outputs("sum(x, axis=-1, block=" + std::to_string(block) + ")", {{"x", x}}, sums(1, block));
      expect_outputs("sum(x, axis=-2, block=" + std::to_string(block) + ")", {{"x", x}}, sums(block, 1));
    }
  }
}

TEST(CpuGraphs, EachReductionHasItsIdentityAndKeepsNaN) {
  const std::string text = "sum(x, axis=-1), prod(x, axis=-1), max(x, axis=-1), min(x, axis=-1), amax(x, axis=-1)";
  expect_outputs(text, {{"x", tensor_of(f32, {2, 3}, {-1, -2, -4, 1, NAN, 2})}},
                 {-7, NAN, -8, NAN, -1, NAN, -4, NAN, 4, NAN});
  expect_outputs(text, {{"x", Tensor(f32, {1, 0})}}, {0, 1, -INFINITY, INFINITY, 0});
  expect_outputs("amax(x, axis=-1, block=1)", {{"x", tensor_of(f32, {2, 2}, {-1, 2, 3, -4})}}, {1, 2, 3, 4});
}

TEST(CpuGraphs, ReductionsFeedLaterNodes) {
  const auto rising = [](int row, int column) { return row * 1000 + column; };
  const Tensor x = matrix_of(70, 700, rising);
  expect_outputs("x - min(x, axis=-1, block=96)", {{"x", x}}, values_of(70, 700, [](int, int j) { return j % 96; }));
  expect_outputs("x - min(x, axis=-2, block=6)", {{"x", x}},
                 values_of(70, 700, [](int i, int) { return i % 6 * 1000; }));
  expect_outputs("max(x - min(x, axis=-1), axis=-2)", {{"x", x}}, values_of(1, 700, [](int, int j) { return j; }));
}

TEST(CpuGraphs, LongSumsStayAccurateAndDependOnlyOnTheirRow) {
  const Tensor tenths = matrix_of(1, 1, [](int, int) { return 0.1; });
  for (const Extents& shape : {Extents{1, 3'000'000}, {100'000, 30}}) {
    const TensorView x = {tenths.view().data, f32, shape, {0, 0}};
    EXPECT_NEAR(result_of("sum(x)", {{"x", x}})[0], 3e5, 3e5 * 0x1p-21);
  }
  const Tensor x = matrix_of(40, 5000, uneven);
  const std::string text = "sum(x, axis=-1), sum(x, axis=-2), sum(x)";
  const Values expected = result_of(text, {{"x", x}}, 1);
  EXPECT_EQ(result_of(text, {{"x", x}}, 7), expected);
  EXPECT_EQ(result_of(text, {{"x", matrix_of(1, 5000, uneven)}})[0], expected[0]);
}

// A gate that is an output too is not made part of an activation.
TEST(CpuGraphs, AnActivationInOneLoopGivesTheBitsOfItsSteps) {
  const Values edges = {0, -0.0, 1e-42, -1e-20, 13.3, -13.3, 3e38, -3e38, INFINITY, -INFINITY, NAN};
  const Tensor x = matrix_of(11, 70, [&](int i, int j) { return j == 0 ? edges[i] : uneven(i, j) / 9; });
  const Tensor across = matrix_of(1, 70, [](int, int j) { return j * -0.01; }), down = matrix_of(11, 1, whole);
  const Inputs inputs = {{"x", x}, {"across", across}, {"down", down}};
  const auto bits_of_first = [&](const Kernels& kernels, const std::string& text) {
    std::vector<std::int64_t> bits;
    for (const double value : outputs_with(kernels, 1, text, inputs, Layout::row_major))
      bits.push_back(std::isnan(value) ? -1 : std::bit_cast<std::int64_t>(value));
    bits.resize(11UL * 70);
    return bits;
  };
  const std::pair<const char*, const char*> activations[] = {
      {"gelu(z)", "erfc(z * -0.7071067811865476)"},
      {"gelu_tanh(z)", "sigmoid(z * fma(z * z, 0.07135481627260025, 1.5957691216057308))"},
      {"silu(z)", "sigmoid(z)"},
      {"sigmoid(1.702 * z) * (z * 3)", "sigmoid(1.702 * z)"},
      {"z * erfc(z * fma(z * z, 0.5, 2))", "erfc(z * fma(z * z, 0.5, 2))"},
      {"z * sigmoid(z * fma(z * x, 0.5, 2))", "sigmoid(z * fma(z * x, 0.5, 2))"}};
  for (const Kernels* kernels : all_kernels())
    for (const auto& [activation, gate] : activations)
      for (const char* argument : {"x", "x + across", "down + x"}) {
        const std::string text = std::string("z = ") + argument + "; " + activation, unused = ", x + across + down";
        EXPECT_EQ(bits_of_first(*kernels, text + unused), bits_of_first(*kernels, text + unused + ", " + gate))
            << text << " on " << kernels->target;
      }
}

TEST(CpuGraphs, TheLanguagesActivationsTakeOneStep) {
  const Tensor x = matrix_of(3, 70, whole), d(f32, {3, 70});
  for (const std::string name : {"gelu", "gelu_tanh", "silu"}) {
    const GemmArguments arguments{.d = d, .inputs = {{"x", x}, {"y", x}}};
    const epilogue::Graph graph =
        lower(infer_problem_without_product(arguments, name + "(x + y)"), arguments).contraction.epilogue;
    EXPECT_EQ(program_for(graph, false, {0, 70}, 1, 3).steps.size(), 3) << name << ", and a step for each input";
  }
}

TEST(CpuGraphs, ALookupGivesNaNForARowThatIsNotThere) {
  const Tensor table = matrix_of(3, 9, whole, bf16);
  const Values indices = {2, 0, -1, 3, 1, 0x1p32, 1, 1, 0};
  expect_outputs("table[i] + column()", {{"table", table}, {"i", tensor_of(s64, {9}, indices)}},
                 values_of(9, 9, [&](int i, int j) {
                   return indices[i] >= 0 && indices[i] < 3 ? whole(static_cast<int>(indices[i]), j) + j : NAN;
                 }));
}

TEST(CpuGraphs, DrawsFollowFromTheSeedAndTheirPlace) {
  const Tensor x(f32, {2, 20, 530});
  write_values(Values(2UL * 20 * 530), x);
  const Values expected = values_of(2 * 20, 530, [](int row, int column) {
    return epilogue::draw(epilogue::row_key(-5ULL, row / 20, row % 20), column);
  });
  expect_outputs("x + uniform(x, seed)", {{"x", x}, {"seed", -5.0}}, expected);
  expect_outputs("x + uniform(x, seed)", {{"x", x}, {"seed", tensor_of(s8, {}, {-5})}}, expected);
}

TEST(CpuGraphs, CastsRoundAsConvertDoes) {
  const Tensor x = matrix_of(9, 600, uneven);
  for (const DataType type : {bf16, tf32, e4m3, e2m1, s4, u16, s64})
    for (const Rounding rounding : {Rounding::nearest_even, Rounding::toward_zero, Rounding::toward_positive}) {
      const Tensor expected(type, x.view().shape);
      convert(x, expected, {rounding});
      const std::string cast =
          std::string(identifier_of(type)) + "(x, rounding=" + std::string(name_of(rounding)) + ")";
      EXPECT_EQ(result_of(cast, {{"x", x}}), read_values(expected)) << cast;
      EXPECT_EQ(result_of(cast + " * one", {{"x", x}, {"one", 1.0}}), read_values(expected)) << cast;
    }
  EXPECT_EQ(result_of("ue8m0(x)", {{"x", tensor_of(f32, {2}, {1.25, 4})}}), (Values{2, 4}));

  const Tensor quarters = matrix_of(40, 1000, [](int, int) { return 2.25; });
  const Values results =
      result_of("y = s8(x, rounding=stochastic, seed=1); min(y), max(y), mean(y)", {{"x", quarters}});
  EXPECT_EQ((Values{results[0], results[1]}), (Values{2, 3}));
  EXPECT_NEAR(results[2], 2.25, 0.01);
}

TEST(CpuGraphs, PackedOutputsMayShareBytesBetweenRows) {
  const Tensor x = matrix_of(101, 2061, whole, s8);
  const Values signs = values_of(101, 2061, [](int row, int column) { return whole(row, column) > 0 ? 1 : 0; });
  for (const char* text : {"mask(x > 0)", "e2m3(x > 0)"})
    for (const Layout layout : {Layout::row_major, Layout::column_major})
      EXPECT_TRUE(outputs_with(best_kernels(), 8, text, {{"x", x}}, layout) == signs) << text;
}

TEST(CpuGraphs, QuantizeGivesTheBitsOfTheLibrarysOwn) {
  const Tensor x = matrix_of(70, 300, [](int row, int column) {
    if (row == 3) return 0.0;
    if (row == 69 && column == 299) return double{INFINITY};
    return uneven(row, column) * (row == 5 ? 1e-40 : 1);
  });
  const auto bytes_of = [](const TensorView& view) {
    return std::string_view(static_cast<const char*>(view.data), byte_span(view).size());
  };
  const std::pair<const char*, QuantizationScheme> schemes[] = {
      {"e4m3, block=(1, 128)", {.type = e4m3, .block = {1, 128}}},
      {"e5m2, block=(32, 1), power_of_two=True", {.type = e5m2, .block = {32, 1}, .power_of_two = true}},
      {"e4m3, block=(40, 280), scale_type=bf16", {.type = e4m3, .block = {40, 280}, .scale_type = bf16}},
      {"e2m1, block=(1, 32), scale_type=ue8m0", {.type = e2m1, .block = {1, 32}, .scale_type = ue8m0}},
      {"s8, block=(1, 16), scale_type=f16", {.type = s8, .block = {1, 16}, .scale_type = f16}}};
  for (const auto& [text, scheme] : schemes) {
    const Quantized quantized = quantize(x, scheme);
    const OperandView& expected = quantized;
    const Tensor codes(scheme.type, x.view().shape), scales(scheme.scale_type, expected.scales->shape);
    const Tensor expected_scales(scheme.scale_type, expected.scales->shape);
    copy(*expected.scales, expected_scales);
    stiletto::apply("quantize(x, " + std::string(text) + ")", {{"x", x}}, {codes, scales});
    EXPECT_TRUE(bytes_of(scales) == bytes_of(expected_scales)) << text;
    EXPECT_TRUE(bytes_of(codes) == bytes_of(expected.data)) << text;
  }
}

TEST(CpuGraphs, AnF64GraphKeepsAllItsBits) {
  const auto fine = [](int row, int column) { return whole(row, column) + std::ldexp(row + column, -30); };
  const Tensor x = matrix_of(19, 37, fine, f64, Layout::column_major);
  expect_outputs("f64(maximum(x, 0) * 3 - f32(x))", {{"x", x}}, values_of(19, 37, [&](int i, int j) {
                   return std::max(fine(i, j), 0.0) * 3 - static_cast<float>(fine(i, j));
                 }));
  expect_outputs("f64(sum(x - max(x, axis=-2), axis=-1))", {{"x", x}}, values_of(19, 1, [&](int i, int) {
                   double sum = 0;
                   for (int j = 0; j < 37; ++j)
                     sum += fine(i, j) - std::ranges::max(values_of(19, 1, [&](int row, int) { return fine(row, j); }));
                   return sum;
                 }));
  const Values results = result_of("f64(exp(x) * sigmoid(x))", {{"x", x}});
  const Values expected =
      values_of(19, 37, [&](int i, int j) { return std::exp(fine(i, j)) / (1 + std::exp(-fine(i, j))); });
  for (std::size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(results[i], expected[i], expected[i] * 0x1p-49);

  const Values edges = {NAN, 0x1p31, -1e300, 2.5, -3.5, 0x1p31 - 2.25},
               rounded = {0, 0x1p31 - 1, -0x1p31, 2, -4, 0x1p31 - 2};
  Values both = values_of(1, 24, [&](int, int j) { return rounded[j % 6]; });
  const Formula edge = [&](int, int j) { return edges[j % 6]; };
  std::ranges::copy(values_of(1, 24, edge), std::back_inserter(both));
  expect_outputs("s32(x), f64(x)", {{"x", matrix_of(1, 24, edge, f64)}}, both);
}

TEST(CpuGraphs, AProductMayEndInAnyGraph) {
  const Tensor a = tensor_of(f32, {2, 1}, {1, 2}), b = tensor_of(f32, {1, 4}, {1, 2, 3, 4});
  const Tensor d = tensor_of(f32, {2, 4}, {1, 1, 1, 1, 0, 0, 0, 0}), sums(f32, {4});
  gemm(a, b, d,
       {.c = d, .beta = 10, .epilogue = "acc - max(acc, axis=-1), sum(acc, axis=-2)", .extra_outputs = {sums}});
  EXPECT_EQ(read_values(d), (Values{-3, -2, -1, 0, -6, -4, -2, 0}));
  EXPECT_EQ(read_values(sums), (Values{13, 16, 19, 22}));

  gemm(a, b, d, {.epilogue = "bf16(257) + row()"});
  EXPECT_EQ(read_values(d), (Values{256, 256, 256, 256, 257, 257, 257, 257}));
  gemm(Tensor(f32, {0, 1}), b, sums, {.epilogue = "sum(acc + 1, axis=-2)"});
  EXPECT_EQ(read_values(sums), Values(4, 0));
}

}  // namespace
}  // namespace stiletto::cpu
