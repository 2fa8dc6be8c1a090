// What lies between a convolution and the engines. The sweeps of tests/gemm check random ones on every back end.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "convolution/planner.h"
#include "cpu/planner.h"
#include "library/backend.h"
#include "library/tuning.h"
#include "problem/counts.h"
#include "runtime/kernel.h"
#include "stiletto/conv.h"
#include "stiletto/fill.h"
#include "stiletto/operation.h"
#include "support/backends.h"
#include "support/errors.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

using enum ConvKind;
using enum DataType;
using testing::EndsWith;
using testing::HasSubstr;

constexpr ConvKind kinds[] = {forward, data_gradient, weight_gradient};

Tensor random(DataType type, const Extents& shape, Layout layout = Layout::row_major, Device device = {}) {
  const Tensor tensor(type, shape, layout, device);
  fill(tensor, Distribution::whole_numbers(-3, 3), element_count(shape));
  return tensor;
}

GemmProblem layer(ConvKind kind, std::int64_t side, std::int64_t from, std::int64_t to, std::int64_t taps,
                  std::int64_t stride) {
  const ConvWindow window = {.stride = {stride, stride}, .padding = {taps / 2, taps / 2}};
  return conv_problem({kind, {8, from, side, side}, {to, from, taps, taps}, window}, f16, f16, f16);
}

// The contractions that an engine is asked for.
std::vector<Contraction> parts_of(const GemmProblem& problem) {
  const Lowering lowering(problem);
  std::vector<Contraction> parts;
  convolution::plan(lowering.convolution(lowering.packed()), {},
                    [&](const Contraction& part, bool) { return cpu::plan(parts.emplace_back(part)); });
  return parts;
}

std::shared_ptr<const Plan> plan_for_h100(const GemmProblem& problem) {
  return ranked_offers(Lowering(problem), {.backend = Backend::cuda, .tuned = false}, &h100_properties()).plans.at(0);
}

TEST(ConvProblem, HasTheSizesOfItsEpilogue) {
  Convolution convolution = {forward, {2, 6, 9, 8}, {4, 3, 3, 2}, {{2, 1}, {1, 0}, {0, 3}, {1, 2}, 2}};
  EXPECT_EQ(output_shape(convolution), (Extents{2, 4, 4, 9}));
  const Extents sizes[] = {{72, 4, 18}, {144, 6, 12}, {4, 18, 72}};
  std::set<std::string> keys;
  for (const ConvKind kind : kinds) {
    convolution.kind = kind;
    GemmProblem problem = conv_problem(convolution, f16, f16, f32);
    EXPECT_EQ((Extents{problem.m, problem.n, problem.k}), sizes[static_cast<int>(kind)]);
    EXPECT_EQ(flop_count(problem), 2 * (std::int64_t{72} * 4 * 18 + problem.m * problem.n));
    EXPECT_EQ(byte_count(problem, 0), 2 * (864 + 72 + 288) + 2 * problem.m * problem.n);
    keys.insert(tuning_key(problem, {}));
    std::swap(problem.convolution->window.padding, problem.convolution->window.padding_after);
    keys.insert(tuning_key(problem, {}));
  }
  EXPECT_EQ(keys.size(), 6U);
  EXPECT_THAT(*keys.begin(), HasSubstr("stiletto_conv2d_dgrad_f16_f16_f32_void_f32_nhwc_nhwc_nhwc"));
}

TEST(ConvProblem, SaysWhatIsWrong) {
  const GemmProblem good = layer(forward, 8, 4, 4, 3, 1);
  const auto refuses = [&](Status status, std::string_view phrase, const auto& spoil) {
    GemmProblem problem = good;
    spoil(problem, problem.convolution->window);
    EXPECT_TRUE(fails_with(status, {"conv: ", phrase}, [&] { outputs_of(problem); }));
  };
  constexpr Status invalid = Status::invalid_argument, unsupported = Status::not_supported;
  refuses(invalid, "x has 2 spatial axes", [](GemmProblem&, ConvWindow& window) { window.stride = {1}; });
  refuses(invalid, "stride is [1, 0]", [](GemmProblem&, ConvWindow& window) { window.stride = {1, 0}; });
  refuses(invalid, "padding is [-1, 1]", [](GemmProblem&, ConvWindow& window) { window.padding = {-1, 1}; });
  refuses(invalid, "groups is 0", [](GemmProblem&, ConvWindow& window) { window.groups = 0; });
  refuses(invalid, "give w 2 channels", [](GemmProblem&, ConvWindow& window) { window.groups = 2; });
  refuses(invalid, "start from conv_problem", [](GemmProblem& problem, ConvWindow&) { ++problem.k; });
  refuses(invalid, "layout ndhwc", [](GemmProblem& problem, ConvWindow&) { problem.d.layout = Layout::ndhwc; });
  refuses(unsupported, "has a zero", [](GemmProblem& problem, ConvWindow&) { problem.b.type = ue8m0; });
  refuses(unsupported, "xor_count", [](GemmProblem& problem, ConvWindow&) { problem.math = Math::xor_count; });
  refuses(unsupported, "both complex", [](GemmProblem& problem, ConvWindow&) { problem.b.type = cf32; });
  refuses(unsupported, "scales in blocks", [](GemmProblem& problem, ConvWindow&) { problem.a.scales = {{1, 4}}; });
  refuses(unsupported, "pixels in x", [](GemmProblem& problem, ConvWindow&) { problem.convolution->x[0] = 1 << 30; });
}

TEST(ConvCall, ChecksItsTensors) {
  const Tensor x = random(f32, {2, 2, 4, 4}), w = random(f32, {2, 2, 1, 1}), y = random(f32, {2, 2, 4, 4});
  constexpr Status invalid = Status::invalid_argument;
  EXPECT_TRUE(fails_with(invalid, {"y has shape [2, 2, 4, 4]", "[2, 2, 2, 2]"},
                         [&] { conv(forward, x, w, y, {.stride = {2, 2}}); }));
  EXPECT_TRUE(
      fails_with(invalid, {"how large a gradient is"}, [&] { conv(data_gradient, x, w, random(f32, {32, 2})); }));
  EXPECT_TRUE(fails_with(invalid, {"y overlaps x"}, [&] { conv(forward, x, w, x); }));
  TensorView first_image_twice = y;
  first_image_twice.strides[0] = 0;
  EXPECT_TRUE(
      fails_with(invalid, {"y overlaps c"}, [&] { conv(forward, x, w, y, {}, {.c = first_image_twice, .beta = 1}); }));
}

TEST(ConvLayer, OneByOneIsAPlainGemm) {
  for (const ConvKind kind : kinds) {
    const std::vector<Contraction> parts = parts_of(layer(kind, 7, 64, 32, 1, 1));
    ASSERT_EQ(parts.size(), 1U);
    EXPECT_FALSE(parts[0].a.windows || parts[0].b.windows);
  }
}

TEST(ConvLayer, PhasesMultiplyNoInsertedZeros) {
  for (const std::int64_t taps : {1, 3, 5}) {
    const GemmProblem of_forward = layer(forward, 12, 16, 32, taps, 2);
    std::int64_t products = 0;
    for (const Contraction& part : parts_of(layer(data_gradient, 12, 16, 32, taps, 2)))
      products += part.m * part.n * part.k;
    EXPECT_EQ(products, of_forward.m * of_forward.n * of_forward.k) << taps << " taps";
  }
}

TEST(ConvLayer, BringsProblemsWithinHoppersReach) {
  const char* const of_first_layer[] = {"_folded", "_blocks", "_folded"};
  GemmProblem narrow = layer(forward, 28, 64, 64, 3, 1);
  narrow.a.type = narrow.b.type = narrow.d.type = s4;
  EXPECT_THAT(plan_for_h100(narrow)->variant(), testing::AllOf(HasSubstr("hopper"), HasSubstr("widened")));
  for (const ConvKind kind : kinds) {
    const std::string first = plan_for_h100(layer(kind, 224, 3, 64, 7, 2))->variant();
    EXPECT_THAT(first, testing::AllOf(HasSubstr("hopper"), EndsWith(of_first_layer[static_cast<int>(kind)])));
    EXPECT_THAT(plan_for_h100(layer(kind, 56, 64, 64, 3, 2))->variant(), Not(HasSubstr("copied")));
    GemmProblem ragged = layer(kind, 28, 20, 36, 3, 2);
    ragged.a.layout = ragged.b.layout = ragged.d.layout = Layout::nchw;
    EXPECT_THAT(plan_for_h100(ragged)->variant(), HasSubstr("hopper"));
  }
}

TEST(ConvLayer, AnEpilogueTooLargeForAPhaseGetsItsOwnPass) {
  GemmProblem problem = layer(data_gradient, 12, 64, 64, 3, 2);
  problem.epilogue = "acc";
  for (int index = 0; index < 64; ++index) {
    problem.inputs.push_back({"b" + std::to_string(index), f32, InputShape::per_column});
    problem.epilogue += " + " + problem.inputs.back().name;
  }
  for (int index = 2; index < 16; ++index) problem.epilogue += ", acc * " + std::to_string(index);
  EXPECT_THAT(plan_for_h100(problem)->variant(), HasSubstr("then_epilogue"));
}

TEST(ConvLayer, TheAnalyticPathCopiesNothing) {
  GemmProblem problem = layer(forward, 28, 3, 64, 3, 1);
  problem.a.layout = problem.b.layout = Layout::nchw;
  problem.convolution->window.path = ConvPath::analytic;
  const std::shared_ptr<const Plan> plan = plan_for_h100(problem);
  EXPECT_THAT(plan->variant(), HasSubstr("analytic"));
  EXPECT_EQ(plan->workspace_bytes(), 0U);
}

TEST(ConvLayer, TheFoldingCopyCompiles) {
  SKIP_WITHOUT_NVRTC();
  const KernelSource copy = plan_for_h100(layer(forward, 224, 3, 64, 7, 2))->sources().front();
  EXPECT_THAT(copy.text, HasSubstr(".folding = {2, 4, 3, true}"));
  precompile(std::vector{copy});
}

class ConvPaths : public OnEachBackend {
 protected:
  // Whole numbers leave no rounding, so the reference has the same bits.
  static void expect_exact(const Convolution& convolution, Layout layout, GemmOptions options = {}) {
    const ConvShapes shapes = shapes_of(convolution);
    const Tensor a = random(f16, shapes.a, layout, device()), b = random(f16, shapes.b, layout, device());
    const Tensor d(f32, shapes.d, layout, device()), expected(f32, shapes.d, layout, device());
    fill(d, Distribution::constant(std::numeric_limits<double>::quiet_NaN()));
    conv(convolution.kind, a, b, d, convolution.window, options);
    options.backend = Backend::reference;
    conv(convolution.kind, a, b, expected, convolution.window, options);
    EXPECT_EQ(read_values(d), read_values(expected))
        << tuning_key(conv_problem(convolution, f16, f16, f32), {}) << " " << options.epilogue;
  }
};
RUN_ON_EACH_BACKEND(ConvPaths);

TEST_P(ConvPaths, FewChannels) {
  const Convolution convolutions[] = {
      {forward, {2, 3, 21, 18}, {8, 3, 7, 7}, {.stride = {2, 2}, .padding = {3, 3}}},
      {forward, {2, 3, 9, 11}, {8, 3, 3, 4}, {.stride = {2, 3}, .padding = {0, 4}, .flips_filter = true}},
      {forward, {1, 5, 9, 8}, {3, 5, 3, 2}, {.padding = {1, 1}, .dilation = {2, 3}, .flips_filter = true}},
      {forward, {2, 1, 4, 7, 9}, {4, 1, 3, 3, 3}, {.stride = {1, 2, 1}, .padding = {1, 0, 1}, .flips_filter = true}},
      {forward, {3, 2, 30}, {4, 2, 5}, {.stride = {5}}}};
  for (Convolution convolution : convolutions) {
    convolution.window.path = ConvPath::few_channels;
    for (const ConvKind kind : kinds) {
      convolution.kind = kind;
      expect_exact(convolution, kind == forward ? Layout::row_major : channels_last(convolution.x.rank()));
    }
  }
}

// With 5 channels, pixels start within bytes.
TEST_P(ConvPaths, NarrowOperandsAreWidenedExactly) {
  const std::array<DataType, 3> types[] = {{s4, s4, s32}, {b1, u2, s4}, {f16, s4, f32}, {e2m1, e3m2, f32}};
  for (const auto& [a_type, b_type, d_type] : types) {
    for (const ConvKind kind : kinds) {
      const Convolution convolution = {kind, {2, 5, 6, 7}, {3, 5, 3, 3}, {.stride = {2, 1}, .padding = {1, 1}}};
      const ConvShapes shapes = shapes_of(convolution);
      const Layout layout = kind == data_gradient ? Layout::nchw : Layout::nhwc;
      const Tensor a = random(a_type, shapes.a, layout, device()), b = random(b_type, shapes.b, layout, device());
      const Tensor d(d_type, shapes.d, layout, device()), expected(d_type, shapes.d, layout, device());
      GemmOptions options = {.epilogue = d_type == s4 ? "acc / 4 - 4" : ""};
      conv(kind, a, b, d, convolution.window, options);
      options.backend = Backend::reference;
      conv(kind, a, b, expected, convolution.window, options);
      EXPECT_EQ(read_values(d), read_values(expected))
          << tuning_key(conv_problem(convolution, a_type, b_type, d_type), {});
    }
  }
}

TEST_P(ConvPaths, ExactPathsKeepAnInfinityWithinItsWindows) {
  const Tensor x(f16, {1, 3, 9, 9}, Layout::nhwc, device()), w(f16, {8, 3, 7, 7}, Layout::nhwc, device());
  const Tensor y(f32, {1, 8, 2, 2}, Layout::nhwc, device());
  std::vector<double> values(243, 1);
  values[7 * 9] = values[7] = std::numeric_limits<double>::infinity();  // Just below and beside the first window.
  write_values(values, x);
  fill(w, Distribution::constant(1));
  for (const ConvPath path : {ConvPath::optimized, ConvPath::fixed_channels}) {
    conv(forward, x, w, y, {.stride = {2, 2}, .path = path});
    values = read_values(y);
    values.resize(4);
    EXPECT_THAT(values, testing::ElementsAre(147, INFINITY, INFINITY, 147));
  }
}

// The sums need more bits than one TF32 product keeps.
TEST_P(ConvPaths, ThreeTf32ProductsKeepTheLowBits) {
  for (const ConvKind kind : {forward, data_gradient}) {
    const Convolution convolution = {kind, {2, 18, 6, 5}, {21, 18, 3, 2}, {.stride = {2, 1}, .padding = {1, 1}}};
    const ConvShapes shapes = shapes_of(convolution);
    const Tensor a = random(f32, shapes.a, Layout::nhwc, device()), b = random(f32, shapes.b, Layout::nchw, device());
    fill(kind == forward ? a : b, Distribution::whole_numbers(-9000, 9000));
    const Tensor d(f32, shapes.d, Layout::nhwc, device()), expected(f32, shapes.d, Layout::nhwc, device());
    conv(kind, a, b, d, convolution.window, {.math = Math::three_tf32});
    conv(kind, a, b, expected, convolution.window, {.backend = Backend::reference});
    EXPECT_EQ(read_values(d), read_values(expected));
  }
}

TEST_P(ConvPaths, AnEpilogueSeesWholeRowsAndColumns) {
  for (const ConvKind kind : kinds) {
    for (const std::int64_t groups : {1, 2}) {
      const Convolution convolution = {kind, {2, 4, 7, 6}, {6, 4 / groups, 2, 1}, {.stride = {2, 3}, .groups = groups}};
      const Extents shape = shapes_of(convolution).d;
      const Tensor skip = random(f32, shape, Layout::nchw, device());
      const Tensor bias = random(f32, {1, shape[1], 1, 1}, Layout::row_major, device());
      const Tensor gain = random(f32, {shape[0], shape[1], 1, 1}, Layout::row_major, device());
      expect_exact(convolution, Layout::nhwc, {.epilogue = "acc + bias", .inputs = {{"bias", bias}}});
      expect_exact(convolution, Layout::nchw,
                   {.c = skip, .beta = 2, .epilogue = "acc * gain", .inputs = {{"gain", gain}}});
      expect_exact(convolution, Layout::nhwc, {.epilogue = "acc - max(acc, axis=-1) + row()"});
    }
  }
}

TEST_P(ConvPaths, SumsOfNothingAreZero) {
  for (const ConvKind kind : kinds) {
    const GemmOptions options = {.epilogue = "acc + 1"};
    expect_exact({kind, {0, 2, 3}, {2, 2, 2}}, Layout::row_major, options);
    expect_exact({kind, {2, 0, 3}, {2, 0, 2}}, Layout::row_major, options);
    expect_exact({kind, {2, 2, 3}, {0, 2, 2}}, Layout::row_major, options);
    expect_exact({kind, {2, 2, 0}, {2, 2, 2}, {.padding = {2}}}, Layout::row_major, options);
    expect_exact({kind, {2, 2, 1}, {2, 2, 1}, {.stride = {2}, .padding = {1}}}, Layout::row_major, options);
  }
}

}  // namespace
}  // namespace stiletto
