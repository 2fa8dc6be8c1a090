#include "reference/verify.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "numeric/scalar.h"
#include "reference/simulated_engine.h"
#include "support/gemm_case.h"

namespace stiletto {
namespace {

using reference::Accumulation;
using reference::Verdict;
using testing::HasSubstr;
using enum DataType;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

struct Engine {
  const char* name;
  SimulatedEngine simulation;
  DataType type;
  Accumulation accumulation;
  bool fast = false, scaled = false;
  int step = 0;  // The least of K whose loss must be noticed.
};

const Engine fma_engine = {"FMA", SimulatedEngine::fma(), f32, Accumulation::f32, false, false, 8};
const Engine bf16_engine = {
    "BF16", SimulatedEngine::wide_tensor_cores(), bf16, Accumulation::tensor_cores, false, false, 16};
const Engine f16_engine = {"F16", SimulatedEngine::wide_tensor_cores(), f16, Accumulation::tensor_cores, false, false,
                           16};
const Engine blockwise_engine = {
    "blockwise", SimulatedEngine::fp8_tensor_cores(false), e4m3, Accumulation::tensor_cores, false, true, 32};
const Engine fast_engine = {
    "fast FP8", SimulatedEngine::fp8_tensor_cores(true), e4m3, Accumulation::tensor_cores, true, false, 128};
const std::vector<Engine> engines = {fma_engine, bf16_engine, f16_engine, blockwise_engine, fast_engine};

// One engine's work on one problem, with tensors that a test may change.
struct Trial {
  Trial(const Engine& chosen, std::int64_t side, std::int64_t k, DataType output, Numbers numbers = Numbers::gaussian)
      : engine(chosen),
        problem(problem_for(chosen, side, k, output)),
        tensors({.problem = problem, .numbers = numbers}, Device::host()),
        arguments(tensors.arguments()) {}

  static GemmProblem problem_for(const Engine& engine, std::int64_t side, std::int64_t k, DataType output) {
    GemmProblem problem = {.m = side,
                           .n = side,
                           .k = k,
                           .a = {engine.type},
                           .b = {engine.type, Layout::column_major},
                           .d = {output},
                           .fast_accumulation = engine.fast};
    if (engine.scaled) {
      problem.a.scales = {{1, 128}};
      problem.b.scales = {{128, 128}};
    }
    return problem;
  }

  void run() const { engine.simulation.run(problem, arguments); }
  Verdict verify() const { return reference::verify(problem, arguments, engine.accumulation); }

  double d(std::int64_t index) const { return load_element(problem.d.type, arguments.d.data, index); }
  void set_d(std::int64_t index, double value) const { store_element(problem.d.type, arguments.d.data, index, value); }

  Engine engine;
  GemmProblem problem;
  GemmTensors tensors;
  GemmArguments arguments;
};

testing::AssertionResult passes(const Verdict& verdict) {
  return testing::AssertionResult(verdict.passed) << verdict.summary;
}

// Replaces each element by change(element, its place along K as a share of K).
void rewrite(const TensorView& rows, const std::function<double(double, double)>& change) {
  std::vector<double> values = read_values(rows);
  const auto k = static_cast<std::size_t>(rows.shape[-1]);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = change(values[i], static_cast<double>(i % k) / static_cast<double>(k));
  write_values(values, rows);
}

TEST(Verify, PassesRightEnginesOnDataThatIsHardOnThem) {
  struct Data {
    const char* name;
    std::function<double(double, double)> a, b;  // From a Gaussian value, and the place along K.
  };
  const auto as_is = [](double x, double) { return x; };
  const auto positive = [](double x, double) { return std::abs(x); };
  const std::vector<Data> hard_data = {
      {"Gaussian", as_is, as_is},
      {"positive", positive, positive},
      {"constant", [](double, double) { return 0.7; }, [](double, double) { return 0.9; }},
      {"cancelling", positive, [](double x, double place) { return place < 0.5 ? std::abs(x) : -std::abs(x); }},
      {"skewed", positive, [](double x, double) { return x * x - 1; }},
      {"outlier first", positive, [](double x, double place) { return place == 0 ? 400 : std::abs(x) / 32; }},
      {"heavy tails", [](double x, double) { return x * x * x * x * x / 8; }, as_is},
      {"subnormal", [](double x, double) { return x / 256; }, [](double x, double) { return x * x * x; }},
  };
  for (const Engine& engine : engines) {
    for (const Data& data : hard_data) {
      for (const auto& [side, k] : {std::pair{24, 3}, {16, 100}, {4, 8200}}) {
        const Trial trial(engine, side, k, f32);
        rewrite(trial.arguments.a.data, data.a);
        rewrite(trial.arguments.b.data.transposed(), data.b);
        trial.run();
        EXPECT_TRUE(passes(trial.verify())) << engine.name << ", " << data.name << ", k=" << k;
      }
    }
  }
}

TEST(Verify, PassesRightSumsThroughEpiloguesThatJumpOrSaturate) {
  const Trial sums(fast_engine, 48, 512, f32);
  sums.run();
  const std::vector<std::pair<std::string, std::function<float(float)>>> epilogues = {
      {"acc", [](float x) { return x; }},
      {"acc > 0", [](float x) { return x > 0; }},
      {"where(acc < 1, -100, acc)", [](float x) { return x < 1 ? -100 : x; }},
      {"bf16(acc) * 3", [](float x) { return decode(bf16, encode(bf16, x)) * 3; }},
      {"tanh(acc * 8)", [](float x) { return std::tanh(x * 8); }},
      {"exp(acc * 4)", [](float x) { return std::exp(x * 4); }},
      {"1 / acc", [](float x) { return 1 / x; }},
      {"log(acc)", [](float x) { return std::log(x); }},
      {"acc * 1e-42", [](float x) { return x * 1e-42F; }},
  };
  for (const DataType output : {f32, f16, bf16, e4m3}) {
    for (const auto& [text, function] : epilogues) {
      Trial trial(fast_engine, 48, 512, output);
      trial.problem.epilogue = text;
      for (std::int64_t i = 0; i < 48 * 48; ++i) trial.set_d(i, function(static_cast<float>(sums.d(i))));
      EXPECT_TRUE(passes(trial.verify())) << text << " to " << name_of(output);
    }
  }
}

TEST(Verify, NoticesADroppedStepOfALongSumInBf16Output) {
  for (const Engine& engine : engines) {
    Trial trial(engine, 10, 16384, bf16);
    trial.run();
    EXPECT_TRUE(passes(trial.verify())) << engine.name;
    trial.engine.simulation.first_dropped = 8192;
    trial.engine.simulation.dropped = engine.step;
    trial.run();
    EXPECT_FALSE(passes(trial.verify())) << engine.name;
  }
}

TEST(Verify, NoticesSwappedScales) {
  for (const Numbers numbers : {Numbers::gaussian, Numbers::whole}) {
    const Trial trial(blockwise_engine, 16, 4096, bf16, numbers);
    std::vector<double> scales = read_values(*trial.arguments.b.scales);
    scales[3] = 1;
    scales[4] = 1.5;
    write_values(scales, *trial.arguments.b.scales);
    trial.run();
    std::swap(scales[3], scales[4]);
    write_values(scales, *trial.arguments.b.scales);
    EXPECT_FALSE(passes(trial.verify()));
  }
}

TEST(Verify, NoticesAndNamesOneWrongElement) {
  for (const Engine& engine : engines) {
    const Trial trial(engine, 40, 256, bf16);
    trial.run();
    const double right = trial.d(7 * 40 + 21);
    for (const double wrong : {right + 4, not_a_number, infinity}) {
      trial.set_d(7 * 40 + 21, wrong);
      const Verdict verdict = trial.verify();
      EXPECT_FALSE(passes(verdict)) << engine.name;
      EXPECT_THAT(verdict.summary, HasSubstr("row 7, column 21"));
    }
  }
}

TEST(Verify, NoticesAnUnwrittenOutput) {
  for (const std::int64_t k : {0, 16384}) {
    Trial trial(fast_engine, 3, k, bf16);
    EXPECT_THAT(trial.verify().summary, HasSubstr("9 of 9 elements are wrong"));
    trial.problem.epilogue = "gelu_tanh(acc)";
    EXPECT_FALSE(passes(trial.verify()));
  }
}

TEST(Verify, DemandsEveryBitOfWholeSumsThroughExactSteps) {
  for (const Engine& engine : engines) {
    Trial trial(engine, 8, 1024, f32, Numbers::whole);
    trial.run();
    trial.problem.epilogue = "maximum(acc * 3 + 0.5, -1e4)";
    for (std::int64_t i = 0; i < 64; ++i) trial.set_d(i, trial.d(i) * 3 + 0.5);
    EXPECT_TRUE(passes(trial.verify())) << engine.name;
    EXPECT_THAT(trial.verify().summary, HasSubstr("64 sums had to be exact"));
    trial.set_d(5, std::nextafter(static_cast<float>(trial.d(5)), 0.0F));
    EXPECT_FALSE(passes(trial.verify())) << engine.name;
  }
}

TEST(Verify, ExcusesWholeSumsOnlyIfTheyOutgrowTheAccumulator) {
  Trial trial(fast_engine, 4, 8192, f32, Numbers::positive_whole);
  trial.run();
  EXPECT_TRUE(passes(trial.verify()));
  trial.problem.fast_accumulation = false;
  EXPECT_THAT(trial.verify().summary, HasSubstr("16 of 16 elements are wrong"));
}

TEST(Verify, WantsNanAndInfinityOfTheRightKind) {
  const Trial trial(fma_engine, 3, 1, f32);
  write_values(std::vector{infinity, -infinity, not_a_number}, trial.arguments.a.data);
  write_values(std::vector{1.0, 0.0, -2.0}, trial.arguments.b.data);
  trial.run();
  ASSERT_TRUE(passes(trial.verify()));
  for (std::int64_t i = 0; i < 9; ++i) {
    const double right = trial.d(i);
    for (const double wrong : {std::isnan(right) ? infinity : not_a_number, std::isnan(right) ? 0 : -right, 3e38}) {
      trial.set_d(i, wrong);
      EXPECT_FALSE(passes(trial.verify())) << wrong << " for " << right;
    }
    trial.set_d(i, right);
  }
}

TEST(GemmTensors, NoticeAWriteBesideD) {
  GemmTensors tensors({.problem = {.m = 3, .n = 3, .k = 3}, .spacing = Spacing::padded}, Device::host());
  reference::gemm({.m = 3, .n = 3, .k = 3}, tensors.arguments());
  EXPECT_TRUE(passes(tensors.verify(Accumulation::f32)));
  for (const std::int64_t index : {-1, 3, 500}) {
    tensors.reset_output();
    reference::gemm({.m = 3, .n = 3, .k = 3}, tensors.arguments());
    store_element(f32, tensors.arguments().d.data, index, 0);
    const Verdict verdict = tensors.verify(Accumulation::f32);
    EXPECT_FALSE(verdict.passed);
    EXPECT_THAT(verdict.summary, HasSubstr(fmt::format("first at byte {} ", index * 4)));
  }
}

}  // namespace
}  // namespace stiletto
