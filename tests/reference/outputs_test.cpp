// Each kind of output, worked out here by hand in F32 and in an order of its own, with and without a planted fault.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "epilogue/draws.cuh"
#include "epilogue/parser.h"
#include "numeric/scalar.h"
#include "reference/interval.h"
#include "reference/simulated_engine.h"
#include "reference/verify.h"
#include "stiletto/stiletto.h"

namespace stiletto {
namespace {

using reference::Accumulation;
using reference::not_a_number;
using reference::Verdict;
using testing::HasSubstr;
using enum DataType;

using Index = std::int64_t;
using Formula = std::function<double(Index, Index)>;

class Trial {
 public:
  // `acc` is what the simulated engine gives for operands of this type.
  Trial(Index m, Index n, Index k, DataType type = f32, const Distribution& values = Distribution::gaussian(0, 1))
      : problem{.m = m, .n = n, .k = k, .a = {type}, .b = {type}},
        accumulation_(type == f32 ? Accumulation::f32 : Accumulation::tensor_cores) {
    arguments = {
        .a = filled(type, {m, k}, values), .b = filled(type, {k, n}, values), .d = filled(f32, {m, n}, values)};
    (type == f32    ? SimulatedEngine::fma()
     : type == e4m3 ? SimulatedEngine::fp8_tensor_cores(false)
                    : SimulatedEngine::wide_tensor_cores())
        .run(problem, arguments);
    sums_ = read_values(arguments.d);
  }

  float acc(Index i, Index j) const { return static_cast<float>(sums_[i * problem.n + j]); }

  TensorView add_input(const EpilogueInput& input, const Extents& shape,
                       const Distribution& values = Distribution::gaussian(0, 1)) {
    problem.inputs.push_back(input);
    const TensorView view = filled(input.type, shape, values);
    arguments.inputs[input.name] = view;
    return view;
  }

  // Outputs get NumPy's shapes.
  void set_epilogue(const std::string& text, DataType d_type = f32) {
    problem.epilogue = text;
    problem.d.type = d_type;
    graph_ = epilogue::parse(problem);
    outputs_.clear();
    for (const epilogue::Output& output : graph_.outputs) {
      std::vector<Index> shape;
      if (problem.batch_count > 1) shape.push_back(problem.batch_count);
      if (output.has_row_axis) shape.push_back(graph_.shapes[output.node].rows);
      if (output.has_column_axis) shape.push_back(graph_.shapes[output.node].columns);
      outputs_.push_back(tensors_.emplace_back(output.type, Extents(shape)));
    }
    arguments.d = outputs_.front();
    arguments.extra_outputs.assign(outputs_.begin() + 1, outputs_.end());
  }

  void store(std::size_t output, const Formula& formula) const {
    const auto [rows, columns] = graph_.shapes[graph_.outputs[output].node];
    std::vector<double> values;
    for (Index i = 0; i < rows; ++i)
      for (Index j = 0; j < columns; ++j) values.push_back(formula(i, j));
    write_values(values, outputs_[output]);
  }
  std::vector<double> stored(std::size_t output) const { return read_values(outputs_[output]); }

  void change(std::size_t output, Index element, const std::function<double(double)>& changed) const {
    const TensorView& view = outputs_[output];
    store_element(view.type, view.data, element, changed(load_element(view.type, view.data, element)));
  }

  Verdict verify() const { return reference::verify(problem, arguments, accumulation_); }
  void run_reference() const { reference::gemm(problem, arguments); }

  GemmProblem problem;
  GemmArguments arguments;

 private:
  TensorView filled(DataType type, const Extents& shape, const Distribution& values) {
    const TensorView view = tensors_.emplace_back(type, shape);
    fill(view, values, tensors_.size());
    return view;
  }

  Accumulation accumulation_;
  std::vector<Tensor> tensors_;
  std::vector<double> sums_;
  epilogue::Graph graph_;
  std::vector<TensorView> outputs_;
};

testing::AssertionResult passes(const Trial& trial) {
  const Verdict verdict = trial.verify();
  return testing::AssertionResult(verdict.passed && !verdict.failed_output) << verdict.summary;
}

testing::AssertionResult fails_at(const Trial& trial, std::size_t output) {
  const Verdict verdict = trial.verify();
  return testing::AssertionResult(!verdict.passed && verdict.failed_output == output) << verdict.summary;
}

// In serial runs of 256, from the last term to the first.
float fold(Index count, float identity, const std::function<float(float, float)>& combine,
           const std::function<float(Index)>& term) {
  float total = identity;
  for (Index end = count; end > 0; end -= 256) {
    float run = identity;
    for (Index i = end - 1; i >= std::max<Index>(end - 256, 0); --i) run = combine(run, term(i));
    total = combine(total, run);
  }
  return total;
}
float sum_of(Index count, const std::function<float(Index)>& term) { return fold(count, 0, std::plus(), term); }
float max_of(Index count, const std::function<float(Index)>& term) {
  return fold(count, -INFINITY, [](float x, float y) { return std::max(x, y); }, term);
}

float silu(float x) { return x / (1 + std::exp(-x)); }

float at(const TensorView& view, Index index) { return static_cast<float>(load_element(view.type, view.data, index)); }

TEST(Outputs, GatesMustTakeTheRightColumns) {
  Trial trial(9, 24, 32);
  const std::vector<std::pair<std::string, std::function<std::pair<Index, Index>(Index)>>> gates = {
      {"halves(acc)", [](Index j) { return std::pair{j, j + 12}; }},
      {"pairs(acc)", [](Index j) { return std::pair{2 * j, 2 * j + 1}; }},
      {"halves(acc, block=8)", [](Index j) { return std::pair{j + j / 4 * 4, j + j / 4 * 4 + 4}; }},
  };
  for (const auto& [text, columns] : gates) {
    trial.set_epilogue("gate, up = " + text + "; silu(gate) * up", bf16);
    trial.store(
        0, [&](Index i, Index j) { return silu(trial.acc(i, columns(j).first)) * trial.acc(i, columns(j).second); });
    EXPECT_TRUE(passes(trial)) << text;
    trial.store(
        0, [&](Index i, Index j) { return silu(trial.acc(i, columns(j).second)) * trial.acc(i, columns(j).first); });
    EXPECT_TRUE(fails_at(trial, 0)) << text;
  }
}

TEST(Outputs, JoinsAndCutsPutEachColumnInItsPlace) {
  Trial trial(5, 12, 8);
  trial.set_epilogue(
      "a, b = pairs(acc); q, k = split(acc, 9, 3); return join_pairs(-b, a), concatenate(k, q), tile(k, q)");
  trial.store(0, [&](Index i, Index j) { return j % 2 == 0 ? -trial.acc(i, j + 1) : trial.acc(i, j - 1); });
  trial.store(1, [&](Index i, Index j) { return trial.acc(i, (j + 9) % 12); });
  trial.store(2, [&](Index i, Index j) { return trial.acc(i, 9 + j % 3); });
  EXPECT_TRUE(passes(trial));
  trial.change(1, 3 * 12 + 7, [](double x) { return x + 0.01; });
  EXPECT_TRUE(fails_at(trial, 1));
  EXPECT_THAT(trial.verify().summary, testing::AllOf(HasSubstr("output 1 (f32)"), HasSubstr("row 3, column 7")));
}

TEST(Outputs, PaddingMustNotCountInAReduction) {
  Trial trial(70, 300, 16);
  trial.set_epilogue("return sum(exp(acc / 8), axis=-1), max(-abs(acc), axis=-2), min(abs(acc) + 1), amax(acc)");
  const auto store = [&](int padded_output) {
    const auto value = [&](Index i, Index j) { return i < 70 && j < 300 ? trial.acc(i, j) : 0; };
    const auto more = [&](int output) { return output == padded_output ? 1 : 0; };
    trial.store(
        0, [&](Index i, Index) { return sum_of(300 + more(0), [&](Index j) { return std::exp(value(i, j) / 8); }); });
    trial.store(1,
                [&](Index, Index j) { return max_of(70 + more(1), [&](Index i) { return -std::abs(value(i, j)); }); });
    trial.store(2, [&](Index, Index) {
      return -max_of(21000 + more(2), [&](Index e) { return -std::abs(value(e / 300, e % 300)) - 1; });
    });
    trial.store(
        3, [&](Index, Index) { return max_of(21000, [&](Index e) { return std::abs(value(e / 300, e % 300)); }); });
  };
  store(-1);
  EXPECT_TRUE(passes(trial));
  for (const int output : {0, 1, 2}) {
    store(output);
    EXPECT_TRUE(fails_at(trial, output));
  }
}

TEST(Outputs, OneTermLostOrDoubledInALongSumShows) {
  for (const DataType type : {f32, bf16}) {
    Trial trial(6, 4096, 128, type);
    trial.set_epilogue("sum(acc * acc, axis=-1)");
    for (const float weight : {1.0F, 0.0F, 2.0F}) {
      trial.store(0, [&](Index i, Index) {
        return sum_of(4096, [&](Index j) { return trial.acc(i, j) * trial.acc(i, j) * (j == 77 ? weight : 1); });
      });
      EXPECT_TRUE(weight == 1 ? passes(trial) : fails_at(trial, 0)) << name_of(type) << ", weight " << weight;
    }
  }
}

TEST(Outputs, SumsOfErrorsThatFallOneWayPass) {
  for (const DataType type : {f32, bf16, e4m3}) {
    for (const Distribution& values :
         {Distribution::gaussian(0, 1), Distribution::uniform(0, 1), Distribution::uniform(0.7, 0.7)}) {
      Trial trial(2, 512, 512, type, values);
      trial.set_epilogue("sum(acc * acc, axis=-1), sum(bf16(acc), axis=-1), sum(acc > 0), sum(tile(acc[:, 0:1], acc))");
      const auto all = [&](const std::function<float(Index, Index)>& term) {
        return [=](Index, Index) { return sum_of(1024, [&](Index e) { return term(e / 512, e % 512); }); };
      };
      trial.store(
          0, [&](Index i, Index) { return sum_of(512, [&](Index j) { return trial.acc(i, j) * trial.acc(i, j); }); });
      trial.store(1, [&](Index i, Index) {
        return sum_of(512, [&](Index j) { return static_cast<float>(decode(bf16, encode(bf16, trial.acc(i, j)))); });
      });
      trial.store(2, all([&](Index i, Index j) { return trial.acc(i, j) > 0 ? 1.0F : 0.0F; }));
      trial.store(3, all([&](Index i, Index) { return trial.acc(i, 0); }));
      EXPECT_TRUE(passes(trial)) << name_of(type) << " around " << values.first;
    }
  }
}

TEST(Outputs, SumsOfWholeNumbersMustBeExact) {
  Trial trial(200, 300, 4, f32, Distribution::whole_numbers(-3, 3));
  trial.set_epilogue("return acc, sum(acc * acc)");
  trial.run_reference();
  EXPECT_EQ(trial.stored(1)[0],
            sum_of(60000, [&](Index e) { return trial.acc(e / 300, e % 300) * trial.acc(e / 300, e % 300); }));
  EXPECT_TRUE(passes(trial));
  trial.change(1, 0, [](double x) { return x + 1; });
  EXPECT_TRUE(fails_at(trial, 1));
}

TEST(Outputs, AProductMayOverflowOnlyIfSomeOrderDoes) {
  Trial trial(1, 4, 1);
  write_values(std::vector{1.0}, trial.arguments.a.data);
  trial.set_epilogue("prod(acc)");
  const auto allows = [&](const std::vector<double>& factors, double result) {
    write_values(factors, trial.arguments.b.data);
    trial.store(0, [&](Index, Index) { return result; });
    return trial.verify().passed;
  };
  EXPECT_TRUE(allows({1e30, 1e-20, 1e30, 1e-15}, INFINITY));
  EXPECT_FALSE(allows({1e30, 1e-20, 1e30, 1e-15}, -INFINITY));
  EXPECT_TRUE(allows({1e-30, 1e20, 1e-30, 1e15}, 0));
  EXPECT_TRUE(allows({0.3, -1.7, 2.1, 5.3}, 5.3F * 2.1F * -1.7F * 0.3F));
  for (const double wrong : {0.0, double{INFINITY}, -5.6764}) EXPECT_FALSE(allows({0.3, -1.7, 2.1, 5.3}, wrong));
  EXPECT_TRUE(allows({3, 5, -7, 11}, -1155));
  EXPECT_FALSE(allows({3, 5, -7, 11}, std::nextafter(-1155.0F, 0.0F)));
}

TEST(Outputs, ReductionsFeedLaterNodes) {
  Trial trial(130, 300, 8);
  trial.set_epilogue("return acc * rsqrt(sum(acc * acc, axis=-1, block=128)), acc - mean(acc, axis=-2)", bf16);
  std::vector<float> squares, means;
  for (Index block = 0; block < 390; ++block) {
    const Index i = block / 3, first = block % 3 * 128;
    squares.push_back(sum_of(std::min<Index>(128, 300 - first),
                             [&](Index j) { return trial.acc(i, first + j) * trial.acc(i, first + j); }));
  }
  for (Index j = 0; j < 300; ++j) means.push_back(sum_of(130, [&](Index i) { return trial.acc(i, j); }) / 130);
  trial.store(0, [&](Index i, Index j) { return trial.acc(i, j) / std::sqrt(squares[i * 3 + j / 128]); });
  trial.store(1, [&](Index i, Index j) { return trial.acc(i, j) - means[j]; });
  EXPECT_TRUE(passes(trial));
  trial.store(1, [&](Index i, Index j) { return trial.acc(i, j) - means[j] * 130 / 192; });
  EXPECT_TRUE(fails_at(trial, 1));
  trial.store(0, [&](Index i, Index j) { return trial.acc(i, j) / std::sqrt(squares[i * 3 + j / 129]); });
  EXPECT_TRUE(fails_at(trial, 0));
  EXPECT_THAT(trial.verify().summary, HasSubstr("output 1 (bf16) is wrong too"));
}

TEST(Outputs, ScalesAreCheckedFirstAndCodesAgainstThem) {
  for (const auto& [type, block] : {std::pair{e4m3, Block{1, 32}}, {s4, Block{8, 32}}}) {
    Trial trial(20, 80, 64, e4m3);
    const Tensor sums(f32, {20, 80});
    copy(trial.arguments.d, sums);
    const Quantized right = quantize(sums, {.type = type, .block = block});
    const std::vector<double> codes = read_values(right.data), scales = read_values(*right.scales);
    trial.set_epilogue("quantize(acc, " + std::string(type == s4 ? "s4, block=(8" : "e4m3, block=(1") + ", 32))", type);
    const auto store = [&] {
      trial.store(0, [&](Index i, Index j) { return codes[i * 80 + j]; });
      trial.store(1, [&](Index i, Index j) { return scales[i * 3 + j]; });
    };
    store();
    EXPECT_TRUE(passes(trial)) << name_of(type);

    trial.change(1, 4, [](double scale) { return scale * 1.25; });
    EXPECT_TRUE(fails_at(trial, 1)) << name_of(type);
    EXPECT_THAT(trial.verify().summary, testing::StartsWith("output 1 (f32 scales)"));
    store();
    trial.store(0, [&](Index i, Index j) { return decode(type, encode(type, codes[i * 80 + j]) ^ (i == 11 ? 1 : 0)); });
    EXPECT_TRUE(fails_at(trial, 0)) << name_of(type);

    trial.run_reference();
    EXPECT_TRUE(passes(trial)) << name_of(type);
  }
}

TEST(Outputs, EveryBitOfAMaskCounts) {
  Trial trial(7, 13, 32);
  trial.set_epilogue("return relu(acc), mask(acc > 0)");
  trial.store(0, [&](Index i, Index j) { return std::max(trial.acc(i, j), 0.0F); });
  trial.store(1, [&](Index i, Index j) { return trial.acc(i, j) > 0; });
  EXPECT_TRUE(passes(trial));
  const std::vector<double> bits = trial.stored(1);
  trial.run_reference();
  EXPECT_EQ(trial.stored(1), bits);
  trial.change(1, 45, [](double bit) { return 1 - bit; });
  EXPECT_TRUE(fails_at(trial, 1));
}

TEST(Outputs, RoundingsAndDrawsAreTheVeryOnesAskedFor) {
  Trial trial(16, 64, 16);
  const TensorView seed = trial.add_input({"seed", s64, InputShape::scalar}, {});
  *static_cast<std::int64_t*>(seed.data) = (std::int64_t{1} << 60) + 1;  // More than a double holds.
  trial.set_epilogue("return bf16(acc, rounding=toward_zero), uniform(acc, seed) + row() * column(), s8(acc * 20)",
                     bf16);
  const auto store = [&](Rounding rounding, std::uint64_t drawn_seed) {
    trial.store(0, [&](Index i, Index j) { return convert(Scalar::of(trial.acc(i, j)), bf16, {rounding}).real(); });
    trial.store(1, [&](Index i, Index j) {
      return epilogue::draw(epilogue::row_key(drawn_seed, 0, i), j) + static_cast<float>(i * j);
    });
    trial.store(2, [&](Index i, Index j) { return trial.acc(i, j) * 20; });
  };
  store(Rounding::toward_zero, (std::uint64_t{1} << 60) + 1);
  EXPECT_TRUE(passes(trial));
  store(Rounding::nearest_even, (std::uint64_t{1} << 60) + 1);
  EXPECT_TRUE(fails_at(trial, 0));
  store(Rounding::toward_zero, std::uint64_t{1} << 60);
  EXPECT_TRUE(fails_at(trial, 1));
}

TEST(Outputs, StochasticRoundingDependsOnItsSeed) {
  Trial trial(16, 64, 16);
  trial.set_epilogue("e4m3(acc, rounding=stochastic, seed=7)", e4m3);
  trial.run_reference();
  EXPECT_TRUE(passes(trial));
  trial.problem.epilogue = "e4m3(acc, rounding=stochastic, seed=8)";
  EXPECT_TRUE(fails_at(trial, 0));
}

TEST(Outputs, TablesAndOptionalInputs) {
  Trial trial(6, 10, 4);
  const TensorView table = trial.add_input({.name = "table", .type = s4, .shape = InputShape::table, .rows = 5},
                                           {5, 10}, Distribution::whole_numbers(-8, 7));
  const TensorView index = trial.add_input({"index", s32, InputShape::per_row}, {6});
  write_values(std::vector<double>{4, 0, 5, -1, 2, 2}, index);
  const TensorView bias = trial.add_input({"bias", bf16, InputShape::per_column}, {10});
  trial.set_epilogue("acc * table[index] + optional(bias, 3)");
  const auto store = [&](bool has_bias) {
    trial.store(0, [&](Index i, Index j) {
      if (i == 2 || i == 3) return not_a_number;
      return double{trial.acc(i, j) * at(table, static_cast<Index>(at(index, i)) * 10 + j) +
                    (has_bias ? at(bias, j) : 3)};
    });
  };
  store(true);
  EXPECT_TRUE(passes(trial));
  trial.arguments.inputs.erase("bias");
  EXPECT_TRUE(fails_at(trial, 0));
  store(false);
  EXPECT_TRUE(passes(trial));
}

TEST(Outputs, WithoutAProductAcrossPanelsAndEntries) {
  const Index m = 5, n = 900'000;  // Four rows fill a panel.
  Trial trial(0, 0, 0);
  trial.problem = {.m = m, .n = n, .batch_count = 2, .has_product = false};
  trial.arguments = {};
  write_values(std::vector<double>{1, 2, 3, 4, 5, 10, 20, 30, 40, 50},
               trial.add_input({"x", f32, InputShape::per_row}, {2, m, 1}));
  trial.set_epilogue("y = x + column(); return min(y, axis=-1), sum(min(y, axis=-1))");
  trial.run_reference();
  EXPECT_EQ(trial.stored(0), (std::vector<double>{1, 2, 3, 4, 5, 10, 20, 30, 40, 50}));
  EXPECT_EQ(trial.stored(1), (std::vector<double>{15, 150}));
}

TEST(Outputs, AReductionOfNothingIsItsIdentity) {
  for (const auto& [m, n] : {std::pair<Index, Index>{0, 3}, {3, 0}}) {
    Trial trial(m, n, 2);
    trial.set_epilogue(std::string("return acc, max(acc), prod(acc, axis=") + (m == 0 ? "-2)" : "-1)"));
    trial.run_reference();
    EXPECT_EQ(trial.stored(1), std::vector<double>{-INFINITY});
    EXPECT_EQ(trial.stored(2), std::vector<double>(3, 1));
    EXPECT_TRUE(passes(trial));
    trial.change(2, 1, [](double) { return not_a_number; });
    EXPECT_TRUE(fails_at(trial, 2));
  }
}

}  // namespace
}  // namespace stiletto
