// The two writers of text: the printer of graphs, and the typed builder.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "epilogue/functions.h"
#include "epilogue/problems.h"
#include "numeric/types.h"
#include "stiletto/epilogue.h"
#include "stiletto/printing.h"

namespace stiletto {
namespace {

using epilogue::graph_of;
using epilogue::problem_of;

// Each '$' becomes an earlier variable, and each '@' a small number.
// clang-format off
constexpr const char* steps[] = {
    "acc", "bias", "residual", "weight", "gain", "cosines[position]", "row()", "column($)", "-0", "-inf", "0.1 * @",
    "$ + $", "$ - $", "$ * $", "$ / $", "-$", "$ < $", "$ >= $", "$ != $", "$ ** -2", "$ ** 0", "$ - ($ - $)",
    "where($, $, $)", "gelu_grad($)", "erf($)", "mask($)", "dropout($, 0.5, step + @)", "uniform($, @)",
    "f32($, stochastic, gain)",
    "f16($)", "ue8m0($)", "ue8m0($, nearest_even)", "s8($, toward_zero)", "e4m3($, stochastic, gain)",
    "halves($)[1]", "halves($, block=2 * @)[0]", "pairs($)[1]", "$[:, @:]", "$[:, :@]", "tile($, $)",
    "$[:, 0]", "$[0, :]", "$[None, 0]",
    "join_halves($, $)", "join_halves($, $, block=2 * @)", "join_pairs($, $)", "concatenate($, $)",
    "sum($)", "max($, -1)", "min($, -2)", "prod($, -1, keepdims=True)", "amax($, -1, block=@)", "sum($, -2, block=@)",
    "mean($, -1)", "mean($, block=(@, @))", "sum($, block=(@, None))", "spread($, $, (1, @))",
    "$ * 2j", "complex($, $)", "real($)", "imag($)", "conj($)", "abs($)", "cf16($)", "cf32($)", "cs8($, stochastic)"};
constexpr const char* endings[] = {
    "$", "$, $, $", "$, bf16($)", "quantize($, e4m3, (@, @)), $", "$, quantize($, s4, (@, None), ue8m0)"};
// clang-format on

TEST(Printing, AnyGraphIsSoundAndParsesBackFromItsText) {
  std::mt19937 random(5);
  const auto one_of = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  const epilogue::Shape shapes[] = {{5, 24}, {5, 24}, {4, 4}, {1, 8}, {6, 1}, {1, 1}, {0, 4}, {3, 0}};
  std::set<std::size_t> kinds;
  for (int round = 0; round < 1000; ++round) {
    const epilogue::Shape shape = one_of(shapes);
    const DataType type =
        one_of(std::array{DataType::f16, DataType::f16, DataType::f64, DataType::cf32, DataType::cf64});
    const auto problem_for = [&](const std::string& text) {
      GemmProblem problem = problem_of(text, shape);
      problem.a.type = problem.b.type = problem.d.type = type;
      return problem;
    };
    std::string statements = "v0 = acc\n";
    unsigned count = 1;
    const auto filled = [&](std::string_view pattern) {
      std::string text;
      for (const char letter : pattern) {
        if (letter == '$') text += "v" + std::to_string(count - 1 - random() % std::min(count, 4U));
        if (letter == '@') text += std::to_string(1 + random() % 4);
        if (letter != '$' && letter != '@') text += letter;
      }
      return text;
    };
    for (int tries = 0; tries < 12; ++tries) {
      const std::string longer = statements + "v" + std::to_string(count) + " = " + filled(one_of(steps)) + "\n";
      std::string all = "v0";
      for (unsigned i = 1; i <= count; ++i) all += ", v" + std::to_string(i);
      try {
        epilogue::parse(problem_for(longer + all));
      } catch (const Error& error) {
        ASSERT_TRUE(std::string_view(error.what()).starts_with("epilogue, line ")) << longer << error.what();
        continue;
      }
      statements = longer;
      ++count;
    }

    // The outputs may leave an input unused, or have to be real.
    GemmProblem problem = problem_for(statements + filled(one_of(endings)));
    epilogue::Graph graph;
    try {
      graph = epilogue::parse(problem);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      ASSERT_TRUE(message.find("is not used") != message.npos || message.find("needs real") != message.npos) << message;
      continue;
    }
    ASSERT_EQ(epilogue::flaw_of(graph), "") << problem.epilogue;
    for (const epilogue::Node& node : graph.nodes) kinds.insert(node.index());
    const std::string original = std::exchange(problem.epilogue, epilogue_text(problem));
    ASSERT_TRUE(epilogue::parse(problem) == graph) << shape.rows << " x " << shape.columns << "\n"
                                                   << original << "\n\n"
                                                   << problem.epilogue;
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<epilogue::Node>);
}

TEST(Printing, ComplexGraphsAreSoundAndParseBackToo) {
  for (const char* text : {"acc", "cf16(sum(acc, axis=-1)) * 2j", "conj(acc) / z + 2j * bias",
                           "cf16(acc) * cbf16(z + 1), abs(z), exp(acc)", "z, bias",
                           "sum(acc * z, axis=-1, keepdims=True), join_pairs(acc, bias)[:, 1:]"}) {
    for (const epilogue::Shape shape : {epilogue::Shape{5, 24}, {1, 1}}) {
      GemmProblem problem = problem_of(text, shape);
      problem.a.type = problem.b.type = problem.d.type = DataType::cf64;
      if (problem.epilogue.find('z') != std::string::npos)
        problem.inputs.push_back({"z", DataType::cf32, InputShape::per_row});
      const epilogue::Graph graph = epilogue::parse(problem);
      EXPECT_EQ(flaw_of(graph), "") << text;
      problem.epilogue = epilogue_text(problem);
      EXPECT_TRUE(epilogue::parse(problem) == graph) << text << "\n" << problem.epilogue;
    }
  }
}

TEST(Printing, NamesWhatIsSharedAndAvoidsTheNamesOfInputs) {
  GemmProblem problem = problem_of("h = acc + t0; silu(h), sum(h, axis=-1)");
  problem.inputs = {{"t0"}};
  EXPECT_EQ(epilogue_text(problem), "t_0 = acc + t0\nreturn f16(t_0 * sigmoid(t_0)), f32(sum(t_0, axis=-1))");
}

TEST(Printing, DrawsEachNodeAndOutputButNoComment) {
  EXPECT_EQ(epilogue_graphviz(problem_of("acc - bias  # \"]; }")), R"(digraph epilogue {
  node [shape=box, style=rounded];
  n0 [label="acc\n5 x 24"];
  n1 [label="bias\n1 x 24"];
  n2 [label="a - b\n5 x 24"];
  n0 -> n2 [label="a"];
  n1 -> n2 [label="b"];
  output0 [label="output 0: f16\n5 x 24", style=bold];
  n2 -> output0;
}
)");
}

using namespace symbolic;

std::vector<std::pair<Output, std::string>> expressions_and_texts() {
  const Value x = acc();
  const Input bias("bias"), gain("gain");
  std::vector<std::pair<Output, std::string>> cases = {
      {-x * (x - -2) / 3 + pow(-2, 2), "-acc * (acc - -2) / 3 + 4"},
      {(x < 1) + (x <= 1) * (x > 2) - (2 >= x) / (1 == x) * (x != bias),
       "(acc < 1) + (acc <= 1) * (acc > 2) - (2 >= acc) / (1 == acc) * (acc != bias)"},
      {abs(exp(log(sqrt(rsqrt(erf(erfc(x))))))), "abs(exp(log(sqrt(rsqrt(erf(erfc(acc)))))))"},
      {tanh(sigmoid(relu(silu(hardswish(gelu(gelu_tanh(x))))))),
       "tanh(sigmoid(relu(silu(hardswish(gelu(gelu_tanh(acc)))))))"},
      {tanh_grad(sigmoid_grad(relu_grad(silu_grad(x)))), "tanh_grad(sigmoid_grad(relu_grad(silu_grad(acc))))"},
      {hardswish_grad(gelu_grad(gelu_tanh_grad(x))), "hardswish_grad(gelu_grad(gelu_tanh_grad(acc)))"},
      {leaky_relu(leaky_relu(x), gain), "leaky_relu(leaky_relu(acc), gain)"},
      {leaky_relu_grad(leaky_relu_grad(x), 2), "leaky_relu_grad(leaky_relu_grad(acc), 2)"},
      {where(x, minimum(x, 1), maximum(x, -INFINITY)), "where(acc, minimum(acc, 1), maximum(acc, -inf))"},
      {mask(fma(x, 2, clamp(x, 0, 1))), "mask(fma(acc, 2, clamp(acc, 0, 1)))"},
      {halves(x)[0] + halves(x, 4)[1] * pairs(x)[1], "halves(acc)[0] + halves(acc, 4)[1] * pairs(acc)[1]"},
      {concatenate({split(x, {4, 20})[1], columns(x, 1, 3), columns(x, -2)}),
       "concatenate(acc[:, 4:], acc[:, 1:3], acc[:, 22:])"},
      {join_pairs(join_halves(x, bias), join_halves(x, 0, 6)),
       "join_pairs(join_halves(acc, bias), join_halves(acc, 0, 6))"},
      {tile(Input("cosines")[Input("position")], x), "tile(cosines[position], acc)"},
      {row() * column() + row(x) * column(x), "row() * column() + row() * column()"},
      {sum(x) + prod(x, Block::per_row()) + max(x, Block::per_column()), "sum(acc) + prod(acc, -1) + max(acc, -2)"},
      {min(x, {}, true) + amax(x), "min(acc, keepdims=True) + amax(acc)"},
      {spread(mean(x, {1, 8}), x, {1, 8}), "spread(mean(acc, -1, block=8), acc, (1, 8))"},
      {x + optional(bias, 0) + optional(Input("t0"), -1), "acc + bias + -1"},
      {dropout(x, 0.5, gain) + uniform(x, 12345678901234567891U),
       "dropout(acc, 0.5, gain) + uniform(acc, 12345678901234567891)"},
      {cast(x, DataType::s8, Rounding::stochastic, 3), "s8(acc, stochastic, 3)"},
      {quantize(x, {DataType::e2m1, {1, 16}, DataType::bf16, true}), "quantize(acc, e2m1, (1, 16), bf16, True)"},
      {real(conj(complex(x, 2)) * complex(0, 3)) + imag(x), "real(conj(complex(acc, 2)) * 3j) + imag(acc)"},
  };
  for (const TypeRow& type : type_rows) cases.emplace_back(cast(x, type.type), std::string(type.name) + "(acc)");
  return cases;
}

TEST(Builder, GivesTheGraphOfTheTextAndReachesEveryFunction) {
  std::string all;
  for (const auto& [expression, plain] : expressions_and_texts()) {
    EXPECT_EQ(graph_of(text(expression)), graph_of(plain)) << text(expression);
    all += text(expression);
  }
  for (const epilogue::Function& function : epilogue::functions())
    EXPECT_NE(all.find(" " + std::string(function.name) + "("), std::string::npos) << function.name;
}

TEST(Builder, WritesASharedValueOnce) {
  Value power = acc();
  for (int i = 0; i < 200; ++i) power = power * power;
  EXPECT_EQ(graph_of(text(power, sum(power))).nodes.size(), 202U);
}

TEST(Builder, RefusesWhatWouldNotStayAValue) {
  const auto is_refused = [](std::string_view phrase, const auto& make) {
    return fails_with(Status::invalid_argument, {phrase}, make);
  };
  EXPECT_TRUE(is_refused("cannot be called", [] { return Input("a + b"); }));
  EXPECT_TRUE(is_refused("did you mean 'gelu'", [] { return call("gellu", {acc()}); }));
  EXPECT_TRUE(is_refused("NaN", [] { return acc() * NAN; }));
  EXPECT_TRUE(is_refused("zero points", [] { return quantize(acc(), {.zero_points = true}); }));
  EXPECT_TRUE(is_refused("deep", [] {
    for (Value x = acc();;) x = x + 1;
  }));
}

}  // namespace
}  // namespace stiletto
