// The portable engine: what it plans for other cards, that it compiles for them, and its results on any GPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpu/portable/planner.h"
#include "gpu/problems.h"
#include "quantize/job.h"
#include "reference/sums.h"
#include "runtime/kernel.h"
#include "runtime/memory.h"
#include "runtime/threads.h"
#include "support/errors.h"
#include "support/gemm_case.h"
#include "support/gpu.h"
#include "tensor/fill.h"

namespace stiletto::gpu {
namespace {

using enum DataType;
using testing::HasSubstr;

// NVIDIA's figures. Every one of these cards has 65536 registers in an SM, and lets a thread have 255.
const GpuProperties a100{"A100", 80, 108, 163 << 10}, rtx_4090{"RTX 4090", 89, 128, 99 << 10};
const GpuProperties b200{"B200", 100, 148, 227 << 10}, rtx_5090{"RTX 5090", 120, 170, 99 << 10};

GemmProblem product(DataType a, DataType b, DataType d = DataType::f32, Math math = Math::standard) {
  GemmProblem problem = dense(a);
  problem.b.type = b, problem.d.type = d, problem.math = math;
  return problem;
}

GemmProblem weights(DataType a, DataType codes, std::int64_t depth, DataType scales,
                    std::optional<DataType> zero_points = {}) {
  GemmProblem problem = product(a, codes, a);
  problem.b.scales = BlockScales{{depth, 1}, Layout::row_major, scales};
  problem.b.zero_point_type = zero_points;
  return problem;
}

GemmProblem sized(GemmProblem problem, std::int64_t m, std::int64_t n, std::int64_t k) {
  problem.m = m, problem.n = n, problem.k = k;
  return problem;
}

GemmProblem across_k(GemmProblem problem) {
  problem.a.layout = Layout::column_major, problem.b.layout = Layout::row_major;
  return problem;
}

GemmProblem grouped(GemmProblem problem, const Groups& groups) {
  problem.groups = groups, problem.batch_count = 5;
  return problem;
}

GemmProblem gated(GemmProblem problem) {
  problem.epilogue = "gate, up = halves(acc); silu(gate) * up";
  return problem;
}

GemmProblem sparse(GemmProblem problem, Operand GemmProblem::* operand) {
  (problem.*operand).is_sparse = true;
  return problem;
}

// One for each instruction, each way to read an operand, and each schedule.
std::vector<GemmProblem> spread() {
  GemmProblem triangular = dense(bf16), symmetric = dense(f64), odd_blocks = blockwise(3, 5, 48);
  triangular.a.form = {Structure::triangular, Triangle::upper};
  symmetric.d = {.type = f64, .form = {Structure::symmetric, Triangle::lower}};
  odd_blocks.b.type = e5m2;
  return {with_bias_and_gelu(dense(bf16)),
          gated(across_k(dense(f16))),
          product(f16, f16, f16, Math::f16_sums),
          across_k(product(DataType::tf32, DataType::tf32)),
          product(f32, f32, f32, Math::tf32),
          product(f32, f32, f32, Math::three_tf32),
          product(f32, f32),
          across_k(product(f32, f32)),
          across_k(product(f64, f64, f64)),
          product(DataType::s8, DataType::u8, s32),
          product(b1, b1, s32),
          product(b1, b1, s32, Math::xor_count),
          product(cf32, cf32, cf32),
          blockwise(),
          odd_blocks,
          blockwise(1, 1, 7),
          weights(f16, u4, 128, f16, u4),
          weights(bf16, DataType::u8, 64, bf16, DataType::u8),
          weights(bf16, s2, 64, f32),
          weights(bf16, e2m1, 32, ue8m0),
          sparse(dense(bf16), &GemmProblem::a),
          sparse(product(DataType::s8, DataType::u8, s32), &GemmProblem::b),
          sparse(product(DataType::tf32, DataType::tf32), &GemmProblem::b),
          triangular,
          symmetric,
          grouped(dense(bf16), {.gather = RowIndices{77}, .scatter = RowIndices{5000}}),
          grouped(dense(bf16), {.kind = Grouping::row_labels, .multiple = 32}),
          grouped(dense(bf16), {.kind = Grouping::row_counts}),
          grouped(blockwise(1, 1, 32), {.kind = Grouping::depth_ends})};
}

Offers offers_for(const Contraction& contraction, const GpuProperties& card, const PlanOptions& options = {}) {
  return portable_offers(contraction, Target(card, options), options);
}

KernelDescription choice_for(const GemmProblem& problem, const GpuProperties& card) {
  return offers_for(lower(problem), card).plans.front()->describe();
}

std::string label(const GemmProblem& problem, const GpuProperties& card, const Plan& plan) {
  return describe(GemmCase{problem}) + " on " + card.name + " by " + plan.variant();
}

TEST(Portable, EveryPlanFitsItsCard) {
  for (const GpuProperties& card : {a100, rtx_4090, b200, rtx_5090}) {
    for (const GemmProblem& problem : spread()) {
      const Offers offers = offers_for(lower(problem), card);
      ASSERT_FALSE(offers.plans.empty()) << describe(GemmCase{problem});
      for (const auto& offered : offers.plans) {
        const KernelDescription kernel = offered->describe();
        const int threads = 32 * kernel.warps[0] * kernel.warps[1];
        ASSERT_LE(kernel.shared_bytes, card.shared_bytes_per_block) << label(problem, card, *offered);
        ASSERT_LE(threads * 256, 65536) << label(problem, card, *offered);
        ASSERT_LE(kernel.min_compute_capability, card.compute_capability) << label(problem, card, *offered);
      }
    }
  }
}

TEST(Portable, TilesFollowTheRowsAndTheSharedMemory) {
  for (const GpuProperties& card : {a100, rtx_4090, b200, rtx_5090}) {
    const KernelDescription many = choice_for(dense(bf16), card), few = choice_for(dense(bf16, 1, 1024, 16384), card);
    EXPECT_TRUE(many.tensor_cores && many.tile[0] >= 64 && many.split_k_slices == 1) << card.name;
    EXPECT_TRUE(few.tile[0] == 16 && few.split_k_slices > 1) << card.name;
  }
  EXPECT_THAT(offers_for(lower(dense(bf16)), rtx_4090).rejections.front().reason, HasSubstr("the card has 101376"));
}

TEST(Portable, MultipliesFp8AsItIsFromAdaOn) {
  EXPECT_EQ(choice_for(blockwise(), a100).instruction[2], 16);
  EXPECT_EQ(choice_for(blockwise(), rtx_4090).instruction[2], 32);
}

TEST(Portable, ReadsNarrowAndSparseWeightsWhereTheyLieForFewRows) {
  for (const GemmProblem& problem :
       {weights(f16, u4, 128, f16, u4), weights(bf16, e2m1, 32, ue8m0), sparse(dense(f16), &GemmProblem::b)}) {
    const Offers offers = offers_for(lower(sized(problem, 16, 4096, 4096)), a100, {.split_k = SplitK::none});
    EXPECT_EQ(offers.plans.front()->workspace_bytes(), 0U) << offers.plans.front()->variant();
  }
}

TEST(Portable, ServesAnyMWithAtMostADozenKernels) {
  std::set<std::string> kernels;
  for (std::int64_t m = 1; m < 20000; m += 1 + m / 3) {
    const GemmProblem problem = sized(weights(bf16, e2m1, 32, ue8m0), m, 4096, 4096);
    for (const KernelSource& source : offers_for(lower(problem), a100, {.any_m = true}).plans.front()->sources())
      kernels.insert(source.text);
  }
  EXPECT_LE(kernels.size(), 12U);
}

TEST(Portable, NamesACardThatNvrtcDoesNotKnow) {
  SKIP_WITHOUT_NVRTC();
  const Offers offers = plan(lower(dense(bf16)), {"A later card", 990, 100, 99 << 10}, {});
  EXPECT_TRUE(fails_with(Status::unavailable, {"cannot compile for sm_990", "install a version"},
                         [&] { compile(offers.plans.front()->sources().front()); }));
}

// Each card gets the instructions that are its own, and the plans bring kernels of the preparation and of later passes.
TEST(Portable, CompilesForOtherCardsWithoutSpills) {
  SKIP_WITHOUT_NVRTC();
  GemmProblem normalised = dense(f16, 64);
  normalised.epilogue = "quantize(acc * rsqrt(mean(acc * acc, axis=-1)), e4m3, block=(1, 128))";
  const std::pair<GpuProperties, GemmProblem> cases[] = {
      {a100, with_bias_and_gelu(dense(bf16))},
      {a100, across_k(product(f64, f64, f64))},
      {a100, sized(weights(bf16, e4m3, 128, f32), 16, 4096, 4096)},
      {rtx_4090, blockwise()},
      {rtx_4090, grouped(weights(bf16, u4, 128, bf16, u4), {.expected_rows = 8, .gather = RowIndices{77}})},
      {b200, product(b1, b1, s32, Math::xor_count)},
      {b200, sparse(dense(bf16, 16), &GemmProblem::b)},
      {rtx_5090, sized(product(cf32, cf32, cf32), 16, 4096, 4096)},
      {rtx_5090, normalised},
  };
  std::vector<std::pair<std::string, KernelSource>> sources;
  for (const auto& [card, problem] : cases) {
    if (card.compute_capability >= 100 && nvrtc_version() < "12.8") continue;
    const Offers offers = plan(lower(problem), card, {.split_k = SplitK::none});
    for (const KernelSource& source : offers.plans.front()->sources())
      sources.emplace_back(label(problem, card, *offers.plans.front()), source);
  }
  parallel_for(std::ssize(sources), [&](std::int64_t i) {
    const CompiledKernel kernel = compile(sources[i].second);
    EXPECT_EQ(kernel.local_bytes, 0) << sources[i].first << "\n" << kernel.log;
  });
}

TEST(Portable, TheKernelsAroundAProductCompileForOtherCardsToo) {
  SKIP_WITHOUT_NVRTC();
  if (nvrtc_version() < "12.8") GTEST_SKIP() << "this NVRTC does not know Blackwell";
  const Tensor values(bf16, {128, 128});
  const Quantized codes({e4m3, {1, 128}}, {128, 128});
  const quantization::Job job(values, codes);
  for (const KernelSource& source :
       {quantization::tile_kernel_source({&job, 1}, 80).value(), reference::gpu_sums_source(120)})
    EXPECT_FALSE(compile(source).cubin.empty()) << source.name;
}

// A case on GPU 0, with all that the portable engine offers for it.
class Trial {
 public:
  explicit Trial(const GemmCase& gemm, const PlanOptions& options = {})
      : tensors(gemm, Device::cuda()),
        gemm_(gemm),
        call_(lower(gemm.problem, tensors.arguments())),
        offers_(offers_for(call_.contraction, gpu_properties(0), options)) {}

  const std::vector<std::shared_ptr<const Plan>>& plans() const { return offers_.plans; }

  testing::AssertionResult passes(const Plan& plan) {
    const std::shared_ptr<void> workspace = allocate(Device::cuda(), plan.workspace_bytes());
    tensors.reset_output();
    plan.run(call_.bindings, workspace.get(), nullptr);
    synchronize(Device::cuda());
    const reference::Verdict verdict = tensors.verify(
        plan.describe().tensor_cores ? reference::Accumulation::tensor_cores : reference::Accumulation::f32);
    return testing::AssertionResult(verdict.passed)
           << describe(gemm_) << " by " << plan.variant() << ": " << verdict.summary;
  }

  GemmTensors tensors;

 private:
  GemmCase gemm_;
  LoweredCall call_;
  Offers offers_;
};

// The cases take the plans in turn, so that all tilings, recipes and splits meet several of them.
TEST(PortableGpu, EveryInstructionAndScheduleIsRight) {
  SKIP_WITHOUT_GPU();
  std::vector<std::pair<std::shared_ptr<Trial>, const Plan*>> runs;
  std::vector<KernelSource> sources;
  for (const GemmProblem& problem : spread()) {
    const bool is_square = problem.a.form != Form{} || problem.d.form != Form{};
    for (const Spacing spacing : {Spacing::padded, Spacing::odd}) {
      const auto trial = std::make_shared<Trial>(
          GemmCase{.problem = is_square ? sized(problem, 301, 301, 301) : sized(problem, 150, 272, 651),
                   .numbers = spacing == Spacing::odd ? Numbers::positive_whole : Numbers::gaussian,
                   .spacing = spacing,
                   .seed = runs.size()});
      runs.emplace_back(trial, trial->plans()[runs.size() * 7 % trial->plans().size()].get());
      std::ranges::copy(runs.back().second->sources(), std::back_inserter(sources));
    }
  }
  precompile(sources);
  for (const auto& [trial, plan] : runs) EXPECT_TRUE(trial->passes(*plan));
}

// With one code in each column of B and ones in A, a result is that code's value, be it NaN, infinite or subnormal.
TEST(PortableGpu, WidensEveryCode) {
  SKIP_WITHOUT_GPU();
  for (const DataType a : {f16, bf16}) {
    for (const DataType codes : {e4m3, e5m2, DataType::s8, DataType::u8, e2m1, s4, s2}) {
      GemmProblem problem = sized(product(a, codes), 1, 256, 1);
      problem.b.layout = Layout::row_major;
      Trial trial({.problem = problem});
      const GemmArguments& inputs = trial.tensors.originals();
      fill(inputs.a.data, Distribution::constant(1));
      for (int i = 0; i < 32 * bits_of(codes); ++i) static_cast<std::uint8_t*>(inputs.b.data.data)[i] = i * 37;
      trial.tensors.upload_inputs();
      const auto widens = [](const auto& plan) { return plan->variant().find("decoded") == std::string::npos; };
      EXPECT_TRUE(trial.passes(**std::ranges::find_if(trial.plans(), widens)));
    }
  }
}

TEST(PortableGpu, AllPlansGiveTheSameBitsUnderBatchInvariance) {
  SKIP_WITHOUT_GPU();
  for (GemmProblem problem : {product(f32, f32), weights(bf16, s4, 128, f32)}) {
    problem.batch_invariant = true, problem.d.type = f32;
    Trial trial({.problem = sized(problem, 70, 136, 1024), .numbers = Numbers::gaussian});
    std::set<std::string> results;
    for (const auto& offered : trial.plans()) {
      EXPECT_TRUE(trial.passes(*offered));
      results.insert(trial.tensors.result_bytes());
    }
    EXPECT_EQ(results.size(), 1U) << describe(GemmCase{problem});
  }
}

// A convolution as the engine gets it: three images of 9 x 11, channels last, under a filter of 3 x 2 that is flipped
// along H, with padding, a step and a dilation. The filter's taps have gaps between them.
struct WindowCase {
  DataType a, b;
  std::int64_t groups, channels, filters;  // The latter two of one group.
  bool is_weight_gradient = false, has_filters_innermost = false, spreads = false;

  Contraction contraction() const {
    const std::int64_t width = groups * channels, pixels = 3 * 9 * 6, depth = 6 * channels;
    const Windows windows{.axes = {{{}, {9, 11 * width, 9, 1, 1, 3, -1}, {11, width, 6, 2, -1, 2, 2}}},
                          .images = 3,
                          .image_stride = 99 * width,
                          .channels = channels,
                          .pixels_run_along_k = is_weight_gradient};
    GemmProblem problem = product(a, b, a == f64 ? f64 : DataType::f32);
    problem.batch_count = groups;
    Contraction result =
        lower(is_weight_gradient ? sized(problem, filters, depth, pixels) : sized(problem, pixels, filters, depth));
    Source &image = is_weight_gradient ? result.b : result.a, &other = is_weight_gradient ? result.a : result.b;
    image.windows = windows, image.storage.batch_stride = groups > 1 ? channels : 0;
    if (is_weight_gradient) {
      other.storage = {a, groups > 1 ? filters : 0, 1, groups * filters};
    } else {
      const std::int64_t tap = has_filters_innermost ? channels * filters : channels;
      other.storage = {b, groups > 1 ? 9 * channels * filters : 0, has_filters_innermost ? 1 : 9 * channels,
                       has_filters_innermost ? filters : 1};
      other.tap_strides = {0, 3 * tap, tap};
    }
    if (spreads) result.spread = {2 * 9 * 6, {0, 2 * 6, 2}}, result.outputs[0].batch_stride *= 2;
    return result;
  }
};

const WindowCase window_cases[] = {
    {f16, f16, 2, 24, 72},
    {bf16, bf16, 1, 16, 40, false, true, true},
    {f16, f16, 2, 24, 40, true},
    {f16, f16, 1, 3, 20},
    {f32, f32, 1, 5, 12, false, true},
    {f32, f32, 1, 8, 12, true},
    {f64, f64, 1, 3, 9},
    {DataType::s8, DataType::s8, 1, 16, 9, true},
    {f16, bf16, 1, 8, 9},
    {f16, f16, 40, 1, 1, false, false, true},
    {DataType::s8, DataType::s8, 40, 1, 2, true},
};

TEST(Portable, CompilesConvolutions) {
  SKIP_WITHOUT_NVRTC();
  const std::pair<WindowCase, const char*> cases[] = {
      {window_cases[2], "warps"}, {window_cases[3], "analytic"}, {window_cases[9], "depthwise"}};
  for (const auto& [convolution, kind] : cases) {
    const Offers offers = offers_for(convolution.contraction(), a100);
    EXPECT_THAT(offers.plans.front()->variant(), HasSubstr(kind));
    EXPECT_EQ(compile(offers.plans.front()->sources().front()).local_bytes, 0) << kind;
  }
}

// From the definition in problem/contraction.h, with memory whose element i is `values[i]`.
double element_of(const Contraction& contraction, const Source& source, const float* values, std::int64_t batch,
                  std::int64_t row, std::int64_t k) {
  const Storage& storage = source.storage;
  values += batch * storage.batch_stride;
  if (!source.windows && !contraction.a.windows) return values[row * storage.row_stride + k * storage.column_stride];
  const Windows& windows = source.windows ? *source.windows : *contraction.a.windows;
  if (windows.pixels_run_along_k) std::swap(row, k);
  const std::int64_t channel = k % windows.channels, taps[] = {0, k / windows.channels / 2, k / windows.channels % 2};
  if (!source.windows)
    return values[row * storage.row_stride + taps[1] * source.tap_strides[1] + taps[2] * source.tap_strides[2] +
                  channel * storage.column_stride];
  const std::int64_t positions[] = {0, row / 6 % 9, row % 6};
  std::int64_t index = row / 54 * windows.image_stride + channel;
  for (int i = 1; i < 3; ++i) {
    const Windows::Axis& axis = windows.axes[i];
    const std::int64_t place = axis.origin + positions[i] * axis.step + taps[i] * axis.dilation;
    if (place < 0 || place >= axis.extent) return 0;
    index += place * axis.stride;
  }
  return values[index];
}

TEST(PortableGpu, ConvolvesByEveryLoader) {
  SKIP_WITHOUT_GPU();
  constexpr std::int64_t size = 1 << 16;
  const Tensor values(f32, {size}), results(f64, {size});
  fill(values, Distribution::whole_numbers(-3, 3));
  const auto* const numbers = static_cast<const float*>(values.view().data);
  for (const WindowCase& convolution : window_cases) {
    const Contraction contraction = convolution.contraction();
    const Storage& output = contraction.outputs[0];
    const Tensor a(convolution.a, {size}, Layout::row_major, Device::cuda()),
        b(convolution.b, {size}, Layout::row_major, Device::cuda()),
        d(output.type, {size}, Layout::row_major, Device::cuda());
    convert(values, a), convert(values, b);
    const Bindings bindings{
        .a = {a.view().data}, .b = {b.view().data}, .inputs = {{.value = 1}}, .outputs = {d.view().data}};
    const Offers offers = offers_for(contraction, gpu_properties(0));
    for (const auto& offered : {offers.plans.front(), offers.plans.back()}) {
      const std::shared_ptr<void> workspace = allocate(Device::cuda(), offered->workspace_bytes());
      fill(d, Distribution::constant(0.5));
      offered->run(bindings, workspace.get(), nullptr);
      convert(d, results);
      synchronize(Device::cuda());
      std::vector<double> expected(size, 0.5);
      for (std::int64_t i = 0; i < contraction.batch_count * contraction.m * contraction.n; ++i) {
        const std::int64_t batch = i / contraction.n / contraction.m, row = i / contraction.n % contraction.m,
                           column = i % contraction.n;
        double& sum =
            expected[batch * output.batch_stride + (convolution.spreads ? 2 : 1) * row * output.row_stride + column] =
                0;
        for (std::int64_t k = 0; k < contraction.k; ++k)
          sum += element_of(contraction, contraction.a, numbers, batch, row, k) *
                 element_of(contraction, contraction.b, numbers, batch, column, k);
      }
      const auto wrong =
          std::mismatch(expected.begin(), expected.end(), static_cast<const double*>(results.view().data));
      EXPECT_EQ(wrong.first - expected.begin(), size)
          << "case " << &convolution - window_cases << " by " << offered->variant();
    }
  }
}

}  // namespace
}  // namespace stiletto::gpu
