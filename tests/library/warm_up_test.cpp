#include "stiletto/warm_up.h"

#include <gmock/gmock.h>

#include "library/any_rows.h"
#include "library/warming.h"
#include "problem/lowering.h"
#include "reference/verify.h"
#include "runtime/cache.h"
#include "runtime/integers.cuh"
#include "stiletto/fill.h"
#include "stiletto/quantize.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

using enum DataType;

class ScopedStrict {
 public:
  ScopedStrict() : before_(set_strict(true)) {}
  ~ScopedStrict() { set_strict(before_); }

 private:
  bool before_;
};

// A layer in block FP8 with a bias and a residual, whose tensors a server allocates anew for each M.
struct Layer {
  Layer(std::int64_t m, std::int64_t n, std::int64_t k, Device device = {})
      : codes(e4m3, {m, k}, Layout::row_major, device),
        scales(f32, {round_up(m, 4), k / 128}, Layout::column_major, device),
        weight({.block = {128, 128}}, {n, k}, device),
        bias(bf16, {n}, Layout::row_major, device),
        residual(bf16, {m, n}, Layout::row_major, device),
        d(bf16, {m, n}, Layout::row_major, device),
        a(codes, scales, {1, 128}),
        b(weight.transposed()),
        options{.epilogue = "acc + bias + residual", .inputs = {{"bias", bias.view()}, {"residual", residual.view()}}} {
    a.scales->shape[0] = m;
  }

  OneLineCall call() const { return {a, b, d, options}; }

  NeededKernels kernels(std::int64_t max_m) const {
    return kernels_for_any_m(call().request, call().arguments.copy(), max_m, &h100_properties());
  }

  Tensor codes, scales;
  Quantized weight;
  Tensor bias, residual, d;
  OperandView a, b;
  GemmOptions options;
};

testing::AssertionResult lies_as(const TensorView& view, const Extents& shape, const Extents& strides) {
  if (view.shape == shape && view.strides == strides) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(view.shape) << testing::PrintToString(view.strides);
}

GemmArguments resized(const OneLineCall& call, std::int64_t m) {
  return with_rows(call.arguments.copy(), problem_of(call.request, call.arguments), m);
}

TEST(WarmUp, AnExampleGrowsIntoTheCallWithOtherRows) {
  const Layer example(8, 8, 256);
  const GemmArguments grown = resized(example.call(), 13);
  EXPECT_TRUE(lies_as(grown.a.data, {13, 256}, {256, 1}));
  EXPECT_TRUE(lies_as(*grown.a.scales, {13, 2}, {1, 16}));
  EXPECT_TRUE(lies_as(std::get<TensorView>(grown.inputs.at("residual")), {13, 8}, {8, 1}));
  EXPECT_TRUE(lies_as(std::get<TensorView>(grown.inputs.at("bias")), {8}, {1}));
  EXPECT_TRUE(lies_as(grown.d, {13, 8}, {8, 1}));
}

TEST(WarmUp, InterleavedRowsGrowByWholeGroups) {
  const Tensor a(s8, {2, 6, 8}, Layout::row_interleaved_4), b(s8, {8, 6}), d(s32, {2, 6, 6});
  const GemmOptions options;
  EXPECT_TRUE(lies_as(resized({a, b, d, options}, 9).a.data, {2, 9, 8}, {96, 32, 4}));
}

TEST(WarmUp, IndicesOfGroupsGrowButNotTheMatricesThatTheyName) {
  const Tensor a(bf16, {9, 8}), b(bf16, {3, 8, 6}), d(bf16, {11, 6}), labels(s32, {4}), indices(s64, {4});
  const GemmOptions options = {
      .groups = labels, .gather = indices, .scatter = indices, .grouping = Grouping::row_labels};
  const GemmArguments views = {.a = a, .b = b, .d = d};  // The call only refers to them.
  const OneLineCall call(views.a, views.b, views.d, options);
  const GemmArguments grown = resized(call, 5);
  GemmProblem expected = problem_of(call.request, call.arguments);
  expected.m = 5;
  EXPECT_EQ(problem_of(call.request, grown), expected);
  EXPECT_NO_THROW(lower(expected, grown));
}

TEST(WarmUp, BatchesColumnsIndicesAndReductionsGrowButTablesDoNot) {
  const Tensor a(bf16, {2, 4, 8}, Layout::column_major), b(bf16, {8, 6}), d(bf16, {2, 4, 6});
  const Tensor table(f32, {4, 6}), position(s32, {4}), by_row(f32, {2, 4}), by_column(f32, {2, 6});
  const GemmOptions options = {.epilogue = "h = acc * table[position]; return h, sum(h, axis=-1), sum(h, axis=-2)",
                               .inputs = {{"table", table.view()}, {"position", position.view()}},
                               .extra_outputs = {by_row, by_column}};
  const GemmArguments grown = resized({a, b, d, options}, 5);
  EXPECT_TRUE(lies_as(grown.a.data, {2, 5, 8}, {40, 1, 5}));
  EXPECT_TRUE(lies_as(grown.d, {2, 5, 6}, {30, 6, 1}));
  EXPECT_TRUE(lies_as(std::get<TensorView>(grown.inputs.at("table")), {4, 6}, {6, 1}));
  EXPECT_TRUE(lies_as(std::get<TensorView>(grown.inputs.at("position")), {5}, {1}));
  EXPECT_TRUE(lies_as(grown.extra_outputs[0], {2, 5}, {5, 1}));
  EXPECT_TRUE(lies_as(grown.extra_outputs[1], {2, 6}, {6, 1}));
}

TEST(WarmUp, ScalesKeepTheirPaddingOrTheirLackOfIt) {
  const Tensor codes(e4m3, {2, 4, 256}), scales(f32, {64}), b(e4m3, {256, 8}), d(bf16, {2, 4, 8});
  const auto grown = [&](const Extents& strides) {
    const OperandView a(codes, {scales.view().data, f32, {2, 4, 2}, strides}, {1, 128});
    return *resized({a, b, d, {}}, 5).a.scales;
  };
  EXPECT_TRUE(lies_as(grown({8, 1, 4}), {2, 5, 2}, {16, 1, 8}));
  EXPECT_TRUE(lies_as(grown({4, 1, 8}), {2, 5, 2}, {5, 1, 12}));
  EXPECT_TRUE(lies_as(grown({10, 1, 5}), {2, 5, 2}, {10, 1, 5}));
  EXPECT_TRUE(lies_as(grown({8, 2, 1}), {2, 5, 2}, {10, 2, 1}));
}

TEST(WarmUp, EveryExampleOfALayerNeedsTheSameKernels) {
  const auto keys_for = [](std::int64_t m) {
    std::vector<std::string> keys;
    for (const auto& [key, kernel] : Layer(m, 512, 512).kernels(200)) keys.push_back(key);
    return keys;
  };
  EXPECT_THAT(keys_for(4), testing::Not(testing::IsEmpty()));
  EXPECT_EQ(keys_for(4), keys_for(131));
}

TEST(WarmUp, ADozenKernelsServeEveryM) {
  Layer layer(4, 7168, 2048);
  layer.options = {};
  EXPECT_LE(layer.kernels(default_max_m).size(), 12);
}

TEST(WarmUp, ChecksItsExampleAlsoOnTheCpu) {
  Layer layer(2, 8, 128);
  const Layer single(1, 8, 128);
  EXPECT_EQ(warm_up(layer.a, layer.b, layer.d, layer.options), 0);
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"2 or more"}, [&] { warm_up(single.a, single.b, single.d); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"max_m is 0"}, [&] { warm_up(layer.a, layer.b, layer.d, {}, 0); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"d has shape"}, [&] { warm_up(layer.a, layer.b, single.d); }));
}

TEST(StrictMode, RefusesToCompileButReadsTheCache) {
  const ScratchFolder folder;
  const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str());
  const KernelSource source{"unheard_of", "extern \"C\" __global__ void unheard_of() {}", 90};
  const ScopedStrict strict;
  EXPECT_TRUE(fails_with(Status::compilation_failed, {"unheard_of", "warm_up"}, [&] { cached_cubin(source); }));
  write_cache_entry(source, "cubin");
  EXPECT_EQ(cached_cubin(source), "cubin");
}

TEST(WarmUp, LeavesNothingToCompileForASweepOfM) {
  SKIP_WITHOUT_HOPPER();
  const ScratchFolder folder;
  const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str());
  constexpr std::int64_t n = 1024, k = 1024, max_m = 4096;
  const Device gpu = Device::cuda();
  const Layer example(8, n, k, gpu);
  const Tensor activations(bf16, {max_m, k}, Layout::row_major, gpu);
  const auto first_rows = [&](std::int64_t m) {
    return packed_view(activations.view().data, bf16, {m, k}, Layout::row_major, gpu);
  };
  fill(activations, Distribution::gaussian(0, 1));

  quantize_into(first_rows(8), example.a);
  const int count = warm_up(example.a, example.b, example.d, example.options, max_m);
  if (gpu_properties(0).sm_count == h100_properties().sm_count) {
    const NeededKernels without_gpu = example.kernels(max_m);
    EXPECT_EQ(without_gpu.size(), count);
    for (const auto& [key, kernel] : without_gpu) EXPECT_TRUE(read_cache_entry(kernel.source)) << kernel.source.name;
  }

  for (std::int64_t m = 1; m <= max_m; m += 1 + m / 4) {
    const Layer layer(m, n, k, gpu);
    for (const TensorView& view : {layer.weight.data, layer.bias.view(), layer.residual.view()})
      fill(view, Distribution::gaussian(0, 1), m);
    fill(*layer.weight.scales, Distribution::uniform(0.5, 1.5));
    {
      const ScopedStrict strict;
      ASSERT_NO_THROW(quantize_into(first_rows(m), layer.a)) << "m=" << m;
      ASSERT_NO_THROW(gemm(layer.a, layer.b, layer.d, layer.options)) << "m=" << m;
    }
    const OneLineCall call = layer.call();
    const reference::Verdict verdict = reference::verify(problem_of(call.request, call.arguments),
                                                         call.arguments.copy(), reference::Accumulation::tensor_cores);
    EXPECT_TRUE(verdict.passed) << "m=" << m << ": " << verdict.summary;
  }
}

}  // namespace
}  // namespace stiletto
