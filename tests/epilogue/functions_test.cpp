// The reference evaluates the same definitions as the engines, so here they meet their textbook forms.
#include "epilogue/functions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <string>
#include <vector>

#include "stiletto/gemm.h"

namespace stiletto::epilogue {
namespace {

// The epilogue at each of `points`, as the product of that column and the number 1.
std::vector<float> evaluate(const std::string& text, const std::vector<float>& points, Backend backend) {
  const float one = 1;
  std::vector<float> values(points.size());
  const Extents column = {std::ssize(points), 1};
  gemm(packed_view(points.data(), DataType::f32, column), packed_view(&one, DataType::f32, {1, 1}),
       packed_view(values.data(), DataType::f32, column), {.epilogue = text, .backend = backend});
  return values;
}

struct Textbook {
  std::string text;
  double (*value)(double);
};

const Textbook textbook[] = {
    {"fma(acc, acc, 3)", [](double x) { return x * x + 3; }},
    {"clamp(acc, -1, 2)", [](double x) { return std::clamp(x, -1.0, 2.0); }},
    {"relu(acc)", [](double x) { return x > 0 ? x : 0; }},
    {"leaky_relu(acc)", [](double x) { return x > 0 ? x : 0.01 * x; }},
    {"leaky_relu(acc, 3)", [](double x) { return x > 0 ? x : 3 * x; }},
    {"silu(acc)", [](double x) { return x / (1 + std::exp(-x)); }},
    {"hardswish(acc)", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
    {"gelu(acc)", [](double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }},
    {"gelu_tanh(acc)",
     [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))); }},
    {"erf(acc)", [](double x) { return std::erf(x); }},
    {"(acc > 1) + 2 * (acc >= 1) + 4 * (acc != 1)", [](double x) { return (x > 1) + 2.0 * (x >= 1) + 4 * (x != 1); }},
    {"where(-1 < acc <= 1, acc, minimum(7, inf))", [](double x) { return -1 < x && x <= 1 ? x : 7; }},
};

TEST(Functions, AgreeWithTheirTextbookForms) {
  std::vector<float> points = {1e-20F, -1e-6F, 1e-3F, 0.49999F, -0.49999F, 30};
  for (int step = -5 * 32; step <= 5 * 32; ++step) points.push_back(static_cast<float>(step) / 32);
  for (const auto& [backend, tolerance] : {std::pair(Backend::reference, 0x1p-22), std::pair(Backend::cpu, 0x1p-16)}) {
    for (const auto& [text, value] : textbook) {
      const std::vector<float> values = evaluate(text, points, backend);
      for (std::size_t i = 0; i < points.size(); ++i) {
        const double expected = value(points[i]);
        ASSERT_NEAR(values[i], expected, tolerance * std::abs(expected)) << text << " at " << points[i];
      }
    }
  }
}

TEST(Functions, EachDefinitionHasATextbookFormHere) {
  for (const Function& function : functions()) {
    const auto calls_it = [&](const Textbook& row) { return row.text.starts_with(std::string(function.name) + "("); };
    EXPECT_TRUE(!std::holds_alternative<Program>(function.meaning) || std::ranges::any_of(textbook, calls_it))
        << function.name;
  }
}

TEST(Functions, EachPrimitiveHasItsOwnNameAndArity) {
  for (const Function& function : functions()) {
    const auto* primitive = std::get_if<Primitive>(&function.meaning);
    if (primitive == nullptr) continue;
    EXPECT_EQ(function.name, info_of(*primitive).name);
    EXPECT_EQ(std::ssize(function.parameters), info_of(*primitive).arity) << function.name;
  }
}

TEST(Functions, PassNanOn) {
  for (const char* name : {"relu", "leaky_relu", "silu", "hardswish", "gelu", "gelu_tanh", "erf"})
    EXPECT_TRUE(
        std::isnan(evaluate(std::string(name) + "(acc)", {std::numeric_limits<float>::quiet_NaN()}, Backend::cpu)[0]))
        << name;
}

TEST(Functions, EveryExponentGivesItsPower) {
  for (int exponent = -16; exponent <= 16; ++exponent)
    EXPECT_EQ(evaluate("acc ** " + std::to_string(exponent), {-2}, Backend::reference)[0], std::pow(-2.0, exponent));
}

}  // namespace
}  // namespace stiletto::epilogue
