#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <numbers>
#include <set>
#include <string>
#include <vector>

#include "epilogue/functions.h"
#include "numeric/scalar.h"
#include "reference/interval.h"
#include "reference/sums.h"
#include "reference/verify.h"
#include "support/gemm_case.h"
#include "support/gpu.h"

namespace stiletto {
namespace {

using enum DataType;

// Indexes as NumPy does after broadcasting.
double element_of(const TensorView& view, std::int64_t entry, std::int64_t row, std::int64_t column) {
  const std::int64_t coordinates[] = {column, row, entry};
  std::int64_t index = 0;
  for (int axis = 1; axis <= view.shape.rank(); ++axis)
    if (view.shape[-axis] > 1) index += coordinates[axis - 1] * view.strides[-axis];
  return load_element(view.type, view.data, index);
}

double element_of(const OperandView& operand, std::int64_t entry, std::int64_t row, std::int64_t column) {
  return element_of(operand.data, entry, row, column) *
         (operand.scales ? element_of(*operand.scales, entry, row / operand.block.rows, column / operand.block.columns)
                         : 1);
}

GemmCase awkward_case(std::uint64_t seed) {
  Dice dice(seed);
  const auto operand = [&] {
    Operand result = {dice.pick<DataType>({f32, f16, bf16, e4m3, e5m2}),
                      dice.pick<Layout>({Layout::row_major, Layout::column_major})};
    const std::vector<std::int64_t> sides = {1, 5, 128, Block::whole};
    if (!dice.one_in(3)) result.scales = {{dice.pick(sides), dice.pick(sides)}, result.layout};
    return result;
  };
  return {.problem = {.m = dice.between(1, 300),
                      .n = dice.between(1, 300),
                      .k = dice.between(0, 300),
                      .batch_count = dice.between(1, 3),
                      .a = operand(),
                      .b = operand(),
                      .c = Operand{f16},
                      .d = {f64},
                      .epilogue = "(acc + column) * row - full * scalar + value",
                      .inputs = {{"column", bf16, InputShape::per_column},
                                 {"row", f32, InputShape::per_row},
                                 {"full", e4m3, InputShape::full, Layout::column_major},
                                 {"scalar", f16, InputShape::scalar},
                                 {"value"}}},
          .alpha = -0.5,
          .beta = 2,
          .spacing = Spacing::odd,
          .shares_operands = true,
          .seed = seed};
}

TEST(Reference, FollowsTheDefinition) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const GemmCase gemm = awkward_case(seed);
    const GemmProblem& problem = gemm.problem;
    const GemmTensors tensors(gemm, Device::host());
    const GemmArguments& given = tensors.arguments();
    reference::gemm(problem, given);

    Dice dice(seed);
    for (int sample = 0; sample < 50; ++sample) {
      const auto place = [&](std::int64_t count) { return sample == 0 ? count - 1 : dice.between(0, count - 1); };
      const std::int64_t entry = place(problem.batch_count), i = place(problem.m), j = place(problem.n);
      const auto input = [&](const char* name) {
        return element_of(std::get<TensorView>(given.inputs.at(name)), entry, i, j);
      };
      double sum = 0;
      for (std::int64_t l = 0; l < problem.k; ++l)
        sum += element_of(given.a, entry, i, l) * element_of(given.b, entry, l, j);
      const double acc = gemm.alpha * sum + gemm.beta * element_of(*given.c, entry, i, j);
      ASSERT_EQ(element_of(given.d, entry, i, j), (acc + input("column")) * input("row") -
                                                      input("full") * input("scalar") +
                                                      std::get<double>(given.inputs.at("value")))
          << describe(gemm) << " at " << entry << ", " << i << ", " << j;
    }
  }
}

TEST(Reference, JoinsItsPanels) {
  const std::int64_t m = 1030, n = 4100;
  const Tensor a(f32, {m, 1}), b(f32, {1, n}), d(f32, {m, n});
  fill(a, Distribution::whole_numbers(1, 1000), 1);
  fill(b, Distribution::whole_numbers(1, 1000), 2);
  reference::gemm({.m = m, .n = n, .k = 1}, {.a = a, .b = b, .d = d});
  for (const std::int64_t i : {0, 1022, 1023, 1029})
    for (const std::int64_t j : {0, 4095, 4096, 4099})
      EXPECT_EQ(element_of(d.view(), 0, i, j), element_of(a.view(), 0, i, 0) * element_of(b.view(), 0, 0, j));
}

TEST(Reference, EveryFunctionAgreesWithItsTextbookFormula) {
  const double root_of_2_over_pi = std::sqrt(2 / std::numbers::pi);
  const auto keeping_bits = [](int bits) {
    return [bits](double x) {
      const double unit = std::ldexp(1.0, std::ilogb(x) + 1 - bits);
      return std::nearbyint(x / unit) * unit;
    };
  };
  const std::map<std::string, std::function<double(double)>> formulas = {
      {"abs(acc)", [](double x) { return x < 0 ? -x : x; }},
      {"minimum(acc, 1)", [](double x) { return x < 1 ? x : 1; }},
      {"maximum(acc, 1)", [](double x) { return x > 1 ? x : 1; }},
      {"where(acc >= 1, -acc, acc / 4)", [](double x) { return x >= 1 ? -x : x / 4; }},
      {"exp(acc)", [](double x) { return std::pow(std::numbers::e, x); }},
      {"log(acc + 7)", [](double x) { return std::log2(x + 7) * std::numbers::ln2; }},
      {"sqrt(acc + 7)", [](double x) { return std::pow(x + 7, 0.5); }},
      {"rsqrt(acc + 7)", [](double x) { return std::pow(x + 7, -0.5); }},
      {"tanh(acc)", [](double x) { return std::sinh(x) / std::cosh(x); }},
      {"sigmoid(acc)", [](double x) { return (1 + std::tanh(x / 2)) / 2; }},
      {"erfc(acc)", [](double x) { return 1 - std::erf(x); }},
      {"erf(acc)", [](double x) { return std::erf(x); }},
      {"fma(acc, 3, 5)", [](double x) { return x * 3 + 5; }},
      {"clamp(acc, -1, 2)", [](double x) { return std::clamp(x, -1.0, 2.0); }},
      {"relu(acc)", [](double x) { return x > 0 ? x : 0; }},
      {"leaky_relu(acc)", [](double x) { return x > 0 ? x : x / 100; }},
      {"silu(acc)", [](double x) { return x / (1 + std::exp(-x)); }},
      {"hardswish(acc)", [](double x) { return x <= -3  ? 0
                                               : x >= 3 ? x
                                                        : x * (x + 3) / 6; }},
      {"gelu(acc)", [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }},
      {"gelu_tanh(acc)",
       [&](double x) { return x * (1 + std::tanh(root_of_2_over_pi * (x + 0.044715 * x * x * x))) / 2; }},
      {"relu_grad(acc)", [](double x) { return x > 0 ? 1 : 0; }},
      {"leaky_relu_grad(acc)", [](double x) { return x > 0 ? 1 : 0.01; }},
      {"silu_grad(acc)", [](double x) { return (1 + std::exp(-x) * (1 + x)) / std::pow(1 + std::exp(-x), 2); }},
      {"hardswish_grad(acc)", [](double x) { return std::abs(x) < 3 ? (2 * x + 3) / 6
                                                    : x > 0         ? 1
                                                                    : 0; }},
      {"gelu_grad(acc)",
       [&](double x) {
         return (1 + std::erf(x / std::numbers::sqrt2) + x * root_of_2_over_pi * std::exp(-x * x / 2)) / 2;
       }},
      {"gelu_tanh_grad(acc)",
       [&](double x) {
         const double y = root_of_2_over_pi * (x + 0.044715 * x * x * x);
         const double slope = root_of_2_over_pi * (1 + 3 * 0.044715 * x * x);
         return (1 + std::tanh(y) + x * slope / std::pow(std::cosh(y), 2)) / 2;
       }},
      {"sigmoid_grad(acc)", [](double x) { return 1 / (2 + 2 * std::cosh(x)); }},
      {"tanh_grad(acc)", [](double x) { return std::pow(std::cosh(x), -2); }},
      {"f32(acc) + 0", keeping_bits(24)},
      {"f16(acc) + 0", keeping_bits(11)},
      {"bf16(acc) + 0", keeping_bits(8)},
      {"e4m3(acc) + 0", keeping_bits(4)},
      {"e5m2(acc) + 0", keeping_bits(3)},
  };
  std::vector<double> xs, ys(240);
  for (std::size_t i = 0; i < ys.size(); ++i) xs.push_back((static_cast<double>(i) - 119.5) / 20);
  const double one = 1;
  const GemmArguments arguments = {.a = packed_view(xs.data(), f64, {240, 1}),
                                   .b = packed_view(&one, f64, {1, 1}),
                                   .d = packed_view(ys.data(), f64, {240, 1})};

  std::set<std::string, std::less<>> tested;
  for (const auto& [text, formula] : formulas) {
    tested.insert(text.substr(0, text.find('(')));
    reference::gemm({.m = 240, .n = 1, .k = 1, .a = {f64}, .b = {f64}, .d = {f64}, .epilogue = text}, arguments);
    const double tolerance = text == "erf(acc)" ? 0x1p-24 : 1e-13;  // Its series is only as long as F32 needs.
    for (std::size_t i = 0; i < xs.size(); ++i)
      ASSERT_NEAR(ys[i], formula(xs[i]), tolerance * std::abs(ys[i]) + 1e-15) << text << " at " << xs[i];
  }
  for (const epilogue::Function& function : epilogue::functions()) {
    const bool is_arithmetic = std::holds_alternative<epilogue::Primitive>(function.meaning) ||
                               std::holds_alternative<epilogue::Program>(function.meaning);
    EXPECT_TRUE(!is_arithmetic || tested.contains(function.name)) << function.name << " has no formula here";
  }
}

TEST(Interval, HoldsTheResultOfEveryPointInsideIt) {
  using reference::infinity;
  const std::vector<double> points = {-infinity, -3e38, -2.5, -1, -1e-40, -0.0, 0.0,
                                      1e-30,     0.3,   1,    7,  100,    3e38, infinity};
  Dice dice(0);
  for (int trial = 0; trial < 1000; ++trial) {
    reference::Interval intervals[3];
    double inside[3];
    for (int i = 0; i < 3; ++i) {
      inside[i] = dice.one_in(12) ? std::numeric_limits<double>::quiet_NaN() : dice.pick(points);
      intervals[i].include(inside[i]);
      while (!dice.one_in(3)) intervals[i].include(dice.pick(points));
    }
    for (const epilogue::PrimitiveInfo& info : epilogue::primitives) {
      const reference::Interval range = reference::apply(info.primitive, intervals[0], intervals[1], intervals[2]);
      const double result = reference::apply(info.primitive, inside[0], inside[1], inside[2]);
      ASSERT_TRUE(range.contains(result) && (info.relative_error == 0 || range.contains(static_cast<float>(result))))
          << info.name << " of " << inside[0] << ", " << inside[1] << ", " << inside[2];
    }
  }
}

TEST(Reference, ItsKernelCompilesWithoutSpills) {
  SKIP_WITHOUT_NVRTC();
  const CompiledKernel kernel = compile(reference::gpu_sums_source(90));
  EXPECT_EQ(kernel.local_bytes, 0) << kernel.log;
}

std::vector<reference::Sum> all_sums(const GemmProblem& problem, const GemmArguments& arguments) {
  std::vector<reference::Sum> all;
  reference::Product product(problem, arguments);
  for (const reference::Entry& entry : reference::entries_of(problem, arguments)) {
    for (std::int64_t row = 0; row < problem.m; row += 1024) {
      const auto sums = product.sum_rows(entry, {row, std::min(row + 1024, problem.m)});
      all.insert(all.end(), sums.begin(), sums.end());
    }
  }
  return all;
}

TEST(ReferenceOnGpu, AgreesWithTheCpu) {
  SKIP_WITHOUT_GPU();
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    GemmCase gemm = awkward_case(seed);
    if (seed == 0) {  // Several panels.
      gemm.problem.m = 1030;
      gemm.problem.n = 4100;
      gemm.problem.batch_count = 1;
    }
    SCOPED_TRACE(describe(gemm));
    GemmTensors on_cpu(gemm, Device::host()), on_gpu(gemm, Device::cuda());
    const std::vector<reference::Sum> wanted = all_sums(gemm.problem, on_cpu.arguments());
    const std::vector<reference::Sum> got = all_sums(gemm.problem, on_gpu.arguments());
    for (std::size_t i = 0; i < wanted.size(); ++i)
      ASSERT_TRUE(got[i].value == wanted[i].value && got[i].magnitude == wanted[i].magnitude &&
                  got[i].peak == wanted[i].peak)
          << fmt::format("sum {} is ({}, {}, {}), not ({}, {}, {})", i, got[i].value, got[i].magnitude, got[i].peak,
                         wanted[i].value, wanted[i].magnitude, wanted[i].peak);

    EXPECT_FALSE(reference::verify(gemm.problem, on_gpu.arguments(), reference::Accumulation::f32).passed);
    reference::gemm(gemm.problem, on_gpu.arguments());
    for (const reference::Verdict& verdict :
         {on_gpu.verify(reference::Accumulation::f32),
          reference::verify(gemm.problem, on_gpu.arguments(), reference::Accumulation::f32)})
      EXPECT_TRUE(verdict.passed) << verdict.summary;
  }
}

}  // namespace
}  // namespace stiletto
