// The reference evaluates the same nodes as the engines, so here the special forms meet values worked out by hand.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "stiletto/apply.h"
#include "stiletto/quantize.h"

namespace stiletto {
namespace {

using Numbers = std::vector<float>;

// Of x = 0, 1, 2... in this shape.
Numbers evaluate(const std::string& text, const Extents& shape, const Extents& result_shape) {
  Numbers x(shape[0] * shape[1]), result(result_shape[0] * result_shape[1]);
  std::iota(x.begin(), x.end(), 0.0F);
  apply(text, {{"x", packed_view(x.data(), DataType::f32, shape)}},
        {packed_view(result.data(), DataType::f32, result_shape)}, {.backend = Backend::cpu});
  return result;
}

TEST(Forms, MoveAndReduceTheRightColumns) {
  const std::pair<const char*, Numbers> cases[] = {
      {"halves(x)[1]", {4, 5, 6, 7}},
      {"halves(x, block=4)[1]", {2, 3, 6, 7}},
      {"pairs(x)[1]", {1, 3, 5, 7}},
      {"split(x, 1, 2, 5)[1]", {1, 2}},
      {"x[:, -3:-1]", {5, 6}},
      {"a, b = halves(x); join_pairs(a, b)", {0, 4, 1, 5, 2, 6, 3, 7}},
      {"a, b = halves(x, block=4); join_halves(b, a, block=4)", {2, 3, 0, 1, 6, 7, 4, 5}},
      {"join_halves(9, x[:, 1:3])", {9, 9, 1, 2}},
      {"concatenate(x[:, 7:], -1, x[:, :2])", {7, -1, 0, 1}},
      {"x * tile(join_pairs(-1, 1), x)", {0, 1, -2, 3, -4, 5, -6, 7}},
      {"y = halves(x)[1]; y * column(y)", {0, 5, 12, 21}},
      {"mean(x, axis=-1, block=3)", {1, 4, 6.5}},
      {"x - mean(x, axis=-1, block=3)", {-1, 0, 1, -1, 0, 1, -0.5, 0.5}},
      {"spread(x[:, 5:], x, block=(1, 3))", {5, 5, 5, 6, 6, 6, 7, 7}},
      {"f32(mask(x[:, :3] / 4 - 0.25))", {1, 0, 1}},
      {"f32(s8(x[:, :4] / 2, rounding=toward_positive))", {0, 1, 1, 2}},
  };
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(evaluate(text, {1, 8}, {1, std::ssize(expected)}), expected) << text;
  EXPECT_EQ(evaluate("mean(x, block=(2, 2))", {3, 3}, {2, 2}), (Numbers{2, 3.5, 6.5, 8}));
}

using Complex = std::complex<double>;

// Of the complex row `z`, which is passed and returned in parts.
std::vector<Complex> evaluate(const std::string& text, const std::vector<Complex>& z, DataType type) {
  const Extents shape = {1, 2 * std::ssize(z)};
  const Tensor x(type, shape), result(type, shape);
  write_values({reinterpret_cast<const double*>(z.data()), 2 * z.size()}, x);
  apply("a, b = pairs(x); z = complex(a, b); w = " + text + "; join_pairs(real(w), imag(w))", {{"x", x.view()}},
        {result.view()}, {.backend = Backend::cpu});
  const std::vector<double> parts = read_values(result);
  std::vector<Complex> values;
  for (std::size_t i = 0; i < parts.size(); i += 2) values.emplace_back(parts[i], parts[i + 1]);
  return values;
}

TEST(Forms, ComplexArithmeticIsThatOfTheStandardLibrary) {
  using namespace std::complex_literals;
  std::vector<Complex> numbers;
  for (int i = 1; i <= 200; ++i) numbers.emplace_back((i % 17 - 8) * 0.375, (i - 90.5) * i / 16);
  const Complex total = std::accumulate(numbers.begin(), numbers.end(), Complex());
  const std::pair<const char*, std::function<Complex(Complex)>> cases[] = {
      {"z * (3 - 2j) + 100", [](Complex z) { return z * (3.0 - 2i) + 100.0; }},
      {"0.5 - -conj(z)", [](Complex z) { return 0.5 + std::conj(z); }},
      {"(z + 1) / (z * 1e30)", [](Complex z) { return (z + 1.0) / (z * 1e30); }},
      {"z ** -3 / 2", [](Complex z) { return 0.5 / (z * z * z); }},
      {"abs(z * 1e30) + abs(z * 0)", [](Complex z) { return std::abs(z * 1e30); }},
      {"exp(z)", [](Complex z) { return std::exp(z); }},
      {"where(real(z) < 0, z, 2) * (z != conj(z))", [](Complex z) { return z.real() < 0 ? z : 2.0; }},
      {"fma(z, 1j, imag(z))", [](Complex z) { return z * 1i + z.imag(); }},
      {"z * 0 + mean(z) + sum(z, axis=-1)", [&](Complex) { return total * 1.005; }},
      {"concatenate(z[:, :1] * 1, split(z, 1, 199)[1])", [](Complex z) { return z; }},
  };
  for (const auto& [type, tolerance] : {std::pair{DataType::f32, 0x1p-21}, {DataType::f64, 0x1p-50}}) {
    for (const auto& [text, function] : cases) {
      const std::vector<Complex> results = evaluate(text, numbers, type);
      for (std::size_t i = 0; i < numbers.size(); ++i)
        ASSERT_LE(std::abs(results[i] - function(numbers[i])), tolerance * std::abs(function(numbers[i])))
            << text << " of " << numbers[i] << " in " << name_of(type) << " is " << results[i];
    }
  }
}

TEST(Forms, ErfKeepsAllDigitsInF64) {
  std::vector<Complex> numbers;
  for (int i = -100; i < 100; ++i) numbers.emplace_back(i / 99.0);
  const std::vector<Complex> results = evaluate("erf(a)", numbers, DataType::f64);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const double expected = std::erf(numbers[i].real());
    EXPECT_NEAR(results[i].real(), expected, 0x1p-50 * std::abs(expected)) << numbers[i];
  }
}

TEST(Forms, DropoutKeepsTheMeanAndIsIndependentOfStochasticRounding) {
  const Extents shape = {64, 256};
  const auto mean_of = [&](const std::string& text) {
    return evaluate("one = x * 0 + 1; mean(" + text + ", keepdims=True)", shape, {1, 1}).front();
  };
  EXPECT_NEAR(mean_of("dropout(one, 0.25, 7) == 0"), 0.25, 0.02);
  EXPECT_NEAR(mean_of("dropout(one, 0.25, 7)"), 1, 0.02);
  EXPECT_EQ(mean_of("dropout(one, 0, 7)"), 1);
  EXPECT_EQ(mean_of("dropout(one, 1, 7)"), 0);
  EXPECT_NEAR(mean_of("s8(one / 4, rounding=stochastic)"), 0.25, 0.02);
  EXPECT_NEAR(mean_of("(dropout(one, 0.5, 7) == 0) == s8(one / 2, stochastic, seed=7)"), 0.5, 0.02);
}

TEST(Forms, QuantizeGivesTheBitsOfTheLibrarysQuantize) {
  const std::pair<const char*, QuantizationScheme> cases[] = {
      {"e4m3", {DataType::e4m3}},
      {"e4m3, (1, 16)", {DataType::e4m3, {1, 16}}},
      {"e5m2, (4, 16), power_of_two=True", {DataType::e5m2, {4, 16}, DataType::f32, true}},
      {"s8, (4, 1), bf16", {DataType::s8, {4, 1}, DataType::bf16}},
      {"s4, (1, None), f16", {DataType::s4, Block::per_row(), DataType::f16}},
      {"e2m1, (1, 32), ue8m0", {DataType::e2m1, {1, 32}, DataType::ue8m0}},
  };
  const Extents shape = {10, 40};
  Numbers numbers(shape[0] * shape[1]);
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::sin(static_cast<float>(i)) * static_cast<float>(i);
  const TensorView x = packed_view(numbers.data(), DataType::f32, shape);
  const auto are_equal = [](const TensorView& a, const TensorView& b) {
    return std::memcmp(a.data, b.data, a.shape[0] * a.shape[1] * bits_of(a.type) / 8) == 0;
  };
  for (const auto& [arguments, scheme] : cases) {
    const Quantized expected = quantize(x, scheme), actual(scheme, shape);
    apply("quantize(x, " + std::string(arguments) + ")", {{"x", x}}, {actual.data, actual.scales.value()},
          {.backend = Backend::cpu});
    EXPECT_TRUE(are_equal(actual.data, expected.data)) << arguments;
    EXPECT_TRUE(are_equal(actual.scales.value(), expected.scales.value())) << arguments;
  }
}

}  // namespace
}  // namespace stiletto
