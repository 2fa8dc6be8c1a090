#include "epilogue/parser.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "epilogue/builder.h"
#include "epilogue/limits.h"
#include "epilogue/problems.h"
#include "runtime/spelling.h"

namespace stiletto::epilogue {
namespace {

std::string repeated(const std::string& piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(Parser, GivesNodesInOrderAndInputsAsDeclared) {
  const std::vector<EpilogueInput> inputs = {{"bias", DataType::bf16, InputShape::per_column}, {"scale"}};
  const Graph expected{
      {{"bias", DataType::bf16, InputShape::per_column, Layout::row_major, 1, 24},
       {"scale", DataType::f32, InputShape::value, Layout::row_major, 1, 1}},
      {Accumulator{{5, 24}}, Load{1}, Apply{Primitive::multiply, {0, 1}}, Load{0}, Apply{Primitive::add, {2, 3}}},
      {{5, 24}, {1, 1}, {5, 24}, {1, 24}, {5, 24}},
      {{4, DataType::f16}}};
  EXPECT_EQ(graph_of("acc * scale + bias", inputs), expected);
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
      {"return acc,", "f16(acc)"},
      {"b = exp(acc); a = log(acc); a + b", "log(acc) + exp(acc)"},
      {"acc * (2 ** 3 - 1 / 4)", "acc * 7.75"},
      {"both = halves(acc); both[-1] * both[0]", "acc[:, 12:] * acc[:, :-12]"},
      {"head = 2 * 12; halves(acc, block=head)", "split(acc, 12, 12)"},
      {"halves(acc, block=2)", "pairs(acc)"},
      {"acc[:,\n :]", "tile(acc, acc)"},
      {"concatenate(halves(acc))", "a, b = halves(acc); join_halves(a, b)"},
      {"sum(acc, axis=(-2, -1))", "sum(acc, block=(None, -1))"},
      {"max(acc, -2, block=4)", "max(acc, block=(4, 1))"},
      {"min(acc, axis=-1)[:, None]", "min(acc, axis=-1, keepdims=True)"},
      {"fe4m3(acc, rounding='toward_zero')", "e4m3(acc, toward_zero)"},
      {"quantize(acc, \"fe4m3\", (1, -1))", "q, s = quantize(acc, e4m3, block=(1, None)); q, s"},
      {"quantize(acc, s8, scale_type=ue8m0)", "quantize(acc, s8, scale_type=ue8m0, power_of_two=True)"},
      {"acc + optional(absent, -inf)", "acc + -inf"},
      {"acc + optional(bias, 0)", "acc + bias"},
      {"a, b = halves(gain); a + acc * b[:, 3:9]", "gain + acc * gain"},
  };
  for (const auto& [text, plain] : same) EXPECT_EQ(graph_of(text), graph_of(plain)) << text;
}

TEST(Parser, LeavesAnOutermostCastToTheStore) {
  EXPECT_EQ(graph_of("f16(f16(acc + 1))"), graph_of("acc + 1"));
  EXPECT_EQ(graph_of("ue8m0(acc)").nodes.size(), 1U);
  EXPECT_EQ(graph_of("f32(e4m3(acc))").nodes.back(), Node(Cast{DataType::e4m3, {0}}));
  EXPECT_EQ(graph_of("s8(acc, toward_zero)").nodes.back(), Node(Cast{DataType::s8, {0}, Rounding::toward_zero}));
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
      {"acc.sum(-1)", 4, "sum(x, axis=-1)"},
      {"acc @ acc", 5, "only product"},
      {"~(acc > 0)", 1, "1 - condition"},
      {"concatenate([acc, acc])", 13, "no lists"},
      {"acc * bias[:, None]", 15, "as [M, 1]"},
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
      {"max(acc, 0)", 10, "use maximum or minimum"},
      {"relu(acc, 1)", 11, "too many arguments"},
      {"clamp(acc, 0)", 1, "'max' of clamp(x, min, max) is missing"},
      {"leaky_relu(acc, slope=1)", 17, "no parameter 'slope'"},
      {"relu(acc, x=1)", 11, "given twice"},
      {"clamp(acc, min=0, 1)", 19, "without a name"},
      {"acc ** 0.5", 8, "whole number"},
      {"acc ** 17", 8, "whole number"},
      {"2 ** acc", 6, "whole number"},
      {"acc + None", 7, "not a value"},
      {"True = 1; acc", 1, "cannot be assigned"},
      {"acc + 'x'", 7, "without quotes"},
      {"e4m3(acc, 'toward zero')", 11, "quotes hold just"},
      {"halves(acc) * 2", 1, "a tuple of 2"},
      {"halves(acc)[0] + bias", 16, "5 x 12 and 1 x 24"},
      {"1 + clamp(acc, 0, acc[:, :2])", 5, "widths differ"},
      {"acc + uniform((4, 1), 0)", 5, "rows differ"},
      {"halves(acc[:, 1:])", 8, "23 columns"},
      {"halves(acc, block=3)", 19, "make it even"},
      {"halves(acc, block=16)", 8, "blocks of 16 do not divide"},
      {"halves(acc, block=gain)", 19, "whole number"},
      {"halves(acc)[2]", 13, "has 2 values"},
      {"join_halves(acc, acc, block=10)", 1, "48 columns"},
      {"join_pairs(acc, acc[:, :2])", 1, "widths differ"},
      {"split(acc, 20, 8)", 12, "add up to 28"},
      {"split(acc, 24, 0)", 16, "1 or more"},
      {"split(acc)", 1, "'widths' of split(x, *widths) is missing"},
      {"tile(acc[:, :5], acc)", 6, "no number of copies makes 24"},
      {"acc[:, 3:3]", 8, "empty"},
      {"acc[:, :25]", 9, "from -24 to 24"},
      {"acc[:, ::2]", 9, "pairs(x)"},
      {"acc[1:2, :]", 5, "only columns"},
      {"acc[:, 1]", 8, "j:j + 1"},
      {"quantize(acc, mxfp4)", 15, "scale_type=ue8m0"},
      {"acc[:, 0]", 8, "x[:, 0:1]"},
      {"acc[0, :]", 5, "only columns can be cut"},
      {"acc[:, None]", 8, "has 24 columns"},
      {"acc[:, 1:", 10, "ends here"},
      {"acc[position]", 1, "only an input that is a table"},
      {"bias[position]", 1, "not a table"},
      {"cosines * 2", 1, "cosines[index]"},
      {"cosines[gain]", 9, "pass integers"},
      {"cosines[step]", 9, "[M] or [M, 1]"},
      {"cosines[position + 1]", 9, "name of an integer input"},
      {"sum(acc, axis=(-1, -1))", 20, "only once"},
      {"sum(acc, block=8)", 16, "(rows, columns)"},
      {"sum(acc, axis=-1, block=0)", 25, "1 or more"},
      {"sum(acc, keepdims=1)", 19, "True or False"},
      {"spread(acc[:, :2], acc, (1, 8))", 8, "3 blocks"},
      {"quantize(acc, bf16)", 15, "2 to 8 bits"},
      {"quantize(acc, u8)", 15, "signed"},
      {"quantize(acc, e4m9)", 15, "e4m9"},
      {"quantize(acc, s8, scale_type=s8)", 30, "use f32"},
      {"q, s = quantize(acc, s8); q * s", 27, "only be returned"},
      {"q, s = quantize(acc, s8); s, q", 27, "go together"},
      {"quantize(acc, s8)[0], quantize(acc, s4)[1]", 1, "go together"},
      {"bf16(acc, rounding=up)", 20, "toward_positive"},
      {"bf16(acc, seed=1)", 16, "only stochastic"},
      {"dropout(acc, 1.5, 0)", 14, "from 0 to 1"},
      {"dropout(acc, 0.5, -1)", 19, "whole number"},
      {"dropout(acc, 0.5, 18446744073709551616)", 19, "whole number"},
      {"dropout(acc, 0.5, bias)", 19, "one integer in memory"},
      {"optional(acc, 0)", 10, "only an input"},
      {"optional(bias, gain)", 16, "must be a number"},
      {"optional(b, 0) + optional(b, 1)", 30, "default 0 already"},
  };
  for (const auto& [text, column, phrase] : faults)
    EXPECT_TRUE(is_refused(text, {"line 1, column " + std::to_string(column) + ":", phrase})) << text;
}

TEST(Parser, ACastThatNeedNotRoundStillUsesItsSeed) {
  EXPECT_EQ(graph_of("f32(acc, stochastic, seed)", {{"seed"}}).inputs.size(), 1);
  EXPECT_EQ(graph_of("f32(acc, stochastic, 7)"), graph_of("f32(acc)"));
}

TEST(Parser, ChecksTheDeclaredInputs) {
  for (const char* name : {"", "acc", "inf", "None", "2x", "a.b", "return", "x y"})
    EXPECT_TRUE(is_refused("acc", {"cannot be called"}, {{name}})) << name;
  EXPECT_TRUE(is_refused("acc + x", {"'x' is declared twice"}, {{"x"}, {"x"}}));
  EXPECT_TRUE(is_refused("dead = x; acc", {"'x' is not used"}, {{"x"}}));
  EXPECT_TRUE(is_refused("x", {"real type"}, {{"x", DataType::cf32, InputShape::value}}));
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

  EXPECT_EQ(std::ssize(graph_of(repeated("acc,", max_outputs)).outputs), max_outputs);
  EXPECT_TRUE(is_refused(repeated("acc,", max_outputs + 1), {"outputs"}));
  EXPECT_TRUE(is_refused("acc" + repeated("[:,:]", 5000), {"nested"}));
  EXPECT_TRUE(is_refused(repeated("(", 20) + "acc" + repeated(repeated("[:,:]", 20) + ")", 20), {"nested"}));
  EXPECT_TRUE(is_refused(repeated("acc = acc, acc\n", 10) + "concatenate(" + repeated("acc,", 15000) + ")", {"nodes"}));
  EXPECT_TRUE(is_refused(repeated("acc = acc, acc\n", 200) + "acc", {"tuple"}));
  EXPECT_TRUE(is_refused(repeated("acc = concatenate(acc, acc)\n", 200) + "acc", {"columns, but at most"}));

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
      ASSERT_EQ(flaw_of(graph_of(text)), "") << text;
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
  const NodeId scaled = builder.apply(
      Primitive::multiply,
      {builder.accumulator({5, 24}), builder.load(builder.declare({.name = "s", .rows = 1, .columns = 1}))});
  const Graph graph = builder.finish(builder.insert(graph_of("silu(acc + bias)", {{"bias"}}), scaled));
  EXPECT_EQ(graph, graph_of("silu(acc * s + bias)", {{"s"}, {"bias"}}));
  EXPECT_EQ(flaw_of(graph), "");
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
