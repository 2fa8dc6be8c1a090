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
    {"sigmoid(acc)", [](double x) { return 1 / (1 + std::exp(-x)); }},
    {"tanh(acc)", [](double x) { return std::tanh(x); }},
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

constexpr const char* activations[] = {"relu", "leaky_relu", "silu",    "hardswish",
                                       "gelu", "gelu_tanh",  "sigmoid", "tanh"};

const Textbook* textbook_form_of(std::string_view name) {
  const auto* found = std::ranges::find_if(
      textbook, [&](const Textbook& row) { return row.text.starts_with(std::string(name) + "("); });
  return found == std::end(textbook) ? nullptr : found;
}

TEST(Functions, EachDerivativeIsTheSlopeOfItsFunction) {
  std::vector<float> points;  // None is at a kink.
  for (int step = -8 * 16; step <= 8 * 16; ++step) points.push_back((static_cast<float>(step) + 0.5F) / 16);
  for (const std::string name : activations) {
    const std::vector<float> slopes = evaluate(name + "_grad(acc)", points, Backend::cpu);
    const auto value = textbook_form_of(name)->value;
    for (std::size_t i = 0; i < points.size(); ++i)
      ASSERT_NEAR(slopes[i], (value(points[i] + 1e-5) - value(points[i] - 1e-5)) / 2e-5, 2e-6)
          << name << " at " << points[i];
  }
}

TEST(Functions, EachDefinitionHasATextbookFormHere) {
  for (const Function& function : functions()) {
    const bool is_derivative =
        std::ranges::any_of(activations, [&](const std::string& name) { return name + "_grad" == function.name; });
    EXPECT_TRUE(!std::holds_alternative<Program>(function.meaning) || is_derivative ||
                textbook_form_of(function.name) != nullptr)
        << function.name;
  }
}

TEST(Functions, EachPrimitiveHasItsOwnNameAndArity) {
  for (const Function& function : functions()) {
    const auto* primitive = std::get_if<Primitive>(&function.meaning);
    if (primitive == nullptr) continue;
    EXPECT_EQ(function.name == "fma" ? "multiply_add" : function.name, info_of(*primitive).name);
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
