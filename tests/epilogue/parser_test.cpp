#include "epilogue/parser.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "epilogue/builder.h"
#include "epilogue/limits.h"
#include "runtime/spelling.h"
#include "support/errors.h"

namespace stiletto::epilogue {
namespace {

Graph graph_of(const std::string& text, const std::vector<EpilogueInput>& inputs = {}) {
  return parse(text, inputs, DataType::f32);
}

testing::AssertionResult is_refused(const std::string& text, std::initializer_list<std::string_view> phrases,
                                    const std::vector<EpilogueInput>& inputs = {}) {
  return fails_with(Status::invalid_argument, phrases, [&] { graph_of(text, inputs); });
}

std::string repeated(const std::string& piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

// Operands come first, no node is there twice, and the output needs them all.
bool keeps_invariants(const Graph& graph) {
  std::vector<bool> needed(graph.nodes.size());
  needed.at(graph.outputs.at(0).node) = true;
  for (NodeId id = static_cast<NodeId>(graph.nodes.size()) - 1; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    std::vector<NodeId> operands;
    if (const auto* apply = std::get_if<Apply>(&node)) {
      operands = apply->operands;
      if (std::ssize(operands) != info_of(apply->primitive).arity) return false;
    }
    if (const auto* cast = std::get_if<Cast>(&node)) operands = {cast->operand};
    if (!needed[id] || std::ranges::count(graph.nodes, node) != 1) return false;
    for (const NodeId operand : operands) {
      if (operand >= id) return false;
      needed[operand] = true;
    }
  }
  return true;
}

TEST(Parser, GivesNodesInOrderAndInputsAsDeclared) {
  const std::vector<EpilogueInput> inputs = {{"bias", DataType::bf16, InputShape::per_column}, {"scale"}};
  const Graph expected{
      inputs,
      {Accumulator{}, Load{1}, Apply{Primitive::multiply, {0, 1}}, Load{0}, Apply{Primitive::add, {2, 3}}},
      {{4, DataType::f16}}};
  EXPECT_EQ(parse("acc * scale + bias", inputs, DataType::f16), expected);
}

TEST(Parser, ReadsTextAsPythonDoes) {
  const std::pair<const char*, const char*> same[] = {
      {"", "acc"},
      {" # only a comment, \xc3\xa9\n\n", "acc"},
      {"\n  h = acc + 1  # why\r\n  return h;\n", "acc + 1"},
      {"(acc +\n 1)", "acc + \\\n 1"},
      {"acc - 1 - 2", "(acc - 1) - 2"},
      {"acc / 2 * 3", "(acc / 2) * 3"},
      {"1 + acc * 2 < 3", "(1 + (acc * 2)) < 3"},
      {"-acc ** 2", "-(acc * acc)"},
      {"acc ** -1 * 2", "a = acc; (1 / a) * 2"},
      {"+acc * -2", "acc * (-(2))"},
      {"acc + .5 + 5. + 1e-2 + 2E+1", "acc + 0.5 + 5 + 0.01 + 20"},
      {"0 < acc <= 1", "(0 < acc) * (acc <= 1)"},
      {"a, b = acc, 2; a, b = b, a; a / b", "a = acc; 2 / a"},
      {"acc = acc + 1; acc * acc", "(acc + 1) * (acc + 1)"},
      {"unused = exp(acc); acc", "acc"},
      {"leaky_relu(acc)", "leaky_relu(acc, negative_slope=0.01,)"},
      {"x = acc; min = 1; max = 2; clamp(max=max, x=x, min=min)", "clamp(acc, 1, 2)"},
      {"s = acc + 1; erf(acc) + s", "t = acc + 1; erf(acc) + t"},
      {"return acc,", "f32(acc)"},
  };
  for (const auto& [text, plain] : same) EXPECT_EQ(graph_of(text), graph_of(plain)) << text;
}

TEST(Parser, LeavesAnOutermostCastToTheStore) {
  EXPECT_EQ(parse("bf16(acc + 1)", {}, DataType::bf16), parse("acc + 1", {}, DataType::bf16));
  const Graph twice{{}, {Accumulator{}, Cast{DataType::e4m3, 0}}, {{1, DataType::f32}}};
  EXPECT_EQ(graph_of("f32(e4m3(acc))"), twice);
}

TEST(Parser, KeepsTheSignOfZero) { EXPECT_NE(graph_of("maximum(acc, 0) / -0"), graph_of("maximum(acc, 0) / 0")); }

TEST(Parser, PutsACaretUnderTheFault) {
  EXPECT_TRUE(is_refused("h = acc\n\th + bais # note\nh", {"line 2, column 2"}));
  EXPECT_TRUE(is_refused("h = acc\n\th + bais",
                         {"epilogue, line 2, column 6: unknown name 'bais'; did you mean 'bias'?\n"
                          "   h + bais\n"
                          "       ^"},
                         {{"bias"}}));
  EXPECT_TRUE(is_refused(repeated("1 + ", 100) + "$" + repeated(" + 1", 100), {"column 401", "\n  ...", "...\n"}));
}

TEST(Parser, NamesEachFaultAndItsPlace) {
  struct Fault {
    const char* text;
    int column;
    const char* phrase;
  };
  const Fault faults[] = {
      {"acc +", 6, "the text ends here"},
      {"acc + * 2", 7, "found '*'"},
      {"acc 2", 5, "expected an operator"},
      {"acc)", 4, "found ')'"},
      {"2 * relu(acc", 9, "never closed"},
      {"acc * 1.0f", 7, "'1.0f' is not a number"},
      {"acc * 1e", 7, "not a number"},
      {"acc * 1e39", 7, "range of f32"},
      {"acc * 1e999", 7, "range of f32"},
      {"acc * 1e-50", 7, "range of f32"},
      {"acc ^ 2", 5, "'**'"},
      {"acc % 2", 5, "'%' is not part"},
      {"acc \xc3\x97 2", 5, "0xc3"},
      {"acc if acc else 0", 5, "where("},
      {"acc and 1", 5, "'and' is not part"},
      {"h = acc", 8, "no output"},
      {"acc + 1; acc", 1, "only the last statement"},
      {"return acc; h = 1", 8, "only the last statement"},
      {"acc + 1 = 2; acc", 1, "only a name"},
      {"a, b = acc; a", 8, "2 on the left and 1 on the right"},
      {"(acc, 1) + 2", 2, "tuple"},
      {"h = h + 1; h", 5, "unknown name 'h'"},
      {"acc + relu", 7, "call it as relu(x)"},
      {"gelu_tahn(acc)", 1, "did you mean 'gelu_tanh'?"},
      {"max(acc, 0)", 1, "did you mean 'maximum'?"},
      {"relu(acc, 1)", 11, "too many arguments"},
      {"clamp(acc, 0)", 1, "'max' of clamp(x, min, max) is missing"},
      {"leaky_relu(acc, slope=1)", 17, "no parameter 'slope'"},
      {"relu(acc, x=1)", 11, "given twice"},
      {"clamp(acc, min=0, 1)", 19, "without a name"},
      {"acc ** 0.5", 8, "whole number"},
      {"acc ** 17", 8, "whole number"},
      {"2 ** acc", 6, "whole number"},
      {"return bf16(acc)", 8, "cast to bf16, but d is f32"},
      {"h = acc; return bf16(h), sum(h * h, axis=-1)", 26, "one output"},
      {"gate, up = halves(acc); gate * up", 12, "unknown function 'halves'"},
      {"quantize(acc, e4m3, block=(1, 128))", 1, "unknown function 'quantize'"},
  };
  for (const auto& [text, column, phrase] : faults)
    EXPECT_TRUE(is_refused(text, {"line 1, column " + std::to_string(column) + ":", phrase})) << text;
}

TEST(Parser, ChecksTheDeclaredInputs) {
  for (const char* name : {"", "acc", "2x", "a.b", "return", "x y"})
    EXPECT_TRUE(is_refused("acc", {"cannot be called"}, {{name}})) << name;
  EXPECT_TRUE(is_refused("acc + x", {"'x' is declared twice"}, {{"x"}, {"x"}}));
  EXPECT_TRUE(is_refused("dead = x; acc", {"'x' is not used"}, {{"x"}}));
  EXPECT_TRUE(is_refused("acc", {"at most"}, std::vector<EpilogueInput>(max_inputs + 1)));
}

TEST(Parser, AcceptsTextUpToEachLimitAndNoFurther) {
  const auto nested = [](int depth) { return repeated("abs(", depth) + "acc" + repeated(")", depth); };
  EXPECT_EQ(std::ssize(graph_of(nested(max_nesting)).nodes), max_nesting + 1);
  EXPECT_TRUE(is_refused(nested(max_nesting + 1), {"nested"}));
  for (const char* opening : {"(", "-", "+", "2**", "f("})
    EXPECT_TRUE(is_refused(repeated(opening, 5000) + "acc", {"nested"})) << opening;

  EXPECT_EQ(std::ssize(graph_of("acc" + repeated("+acc", max_nodes - 1)).nodes), max_nodes);
  EXPECT_TRUE(is_refused("acc" + repeated("+acc", max_nodes), {"nodes"}));
  EXPECT_TRUE(is_refused("1" + repeated("+1", 8000), {"nodes"}));
  // Written out as a tree, this would have 2^200 leaves.
  EXPECT_EQ(graph_of(repeated("acc = acc * acc\n", 200) + "acc").nodes.size(), 201U);

  EXPECT_EQ(graph_of(repeated(" ", max_text_bytes)), graph_of("acc"));
  EXPECT_TRUE(is_refused(repeated(" ", max_text_bytes + 1), {"bytes"}));
}

TEST(Parser, AnyTextGivesASoundGraphOrAPosition) {
  const char* pieces[] = {"acc", "acc", "h", "h=", "2",     "-",  "+", "*",       "**", "<", "!=",   "(",  ")",
                          ")",   ",",   ";", "\n", "gelu(", "x=", "#", "return ", ".",  "e", "f16(", "\\", "\xff"};
  std::mt19937 random(1);
  int parsed = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string text;
    for (int count = 1 + random() % 7; count > 0; --count) text += pieces[random() % std::size(pieces)];
    try {
      ASSERT_TRUE(keeps_invariants(graph_of(text))) << text;
      ++parsed;
    } catch (const Error& error) {
      ASSERT_TRUE(std::string_view(error.what()).starts_with("epilogue, line ")) << text << error.what();
    }
  }
  EXPECT_GT(parsed, 500);
}

TEST(GraphBuilder, InsertsAGraphOnTopOfAnotherAndDropsWhatIsNotNeeded) {
  GraphBuilder builder;
  builder.load(builder.declare({"unused"}));
  const NodeId scaled =
      builder.apply(Primitive::multiply, {builder.accumulator(), builder.load(builder.declare({"s"}))});
  const Graph graph = builder.finish(builder.insert(graph_of("gelu(acc + bias)", {{"bias"}}), scaled));
  EXPECT_EQ(graph, graph_of("gelu(acc * s + bias)", {{"s"}, {"bias"}}));
  EXPECT_TRUE(keeps_invariants(graph));
}

TEST(Spelling, SuggestsOnlyANearName) {
  const std::vector<std::string_view> known = {"m", "alpha", "batch_count", "gelu", "relu"};
  EXPECT_EQ(nearest_spelling("aplha", known), "alpha");
  EXPECT_EQ(nearest_spelling("Batch-Count", known), "batch_count");
  EXPECT_EQ(nearest_spelling("rellu", known), "relu");
  EXPECT_EQ(nearest_spelling("M", known), "m");
  for (const char* far : {"", "x", "softmax"}) EXPECT_EQ(did_you_mean(far, known), "") << far;
}

}  // namespace
}  // namespace stiletto::epilogue
