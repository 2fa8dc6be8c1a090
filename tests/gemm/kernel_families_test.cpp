// One small case for each family of kernels, quick enough to run under compute-sanitizer: see scripts/sanitize-kernels.
// Two SMs give each block several tiles, and K is longer than the ring, so that every barrier is used more than once.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "gemm/sweep.h"
#include "gemm/trials.h"
#include "stiletto/conv.h"
#include "support/applications.h"
#include "support/gpu.h"

namespace stiletto {
namespace {

using enum DataType;

struct KernelFamily {
  std::string name;
  GemmProblem problem;
  std::vector<std::string> words;  // That the plan's name has, or after a '-' lacks.
  PlanOptions planning = {.sm_limit = 2};

  bool has_member(const std::string& plan) const {
    return std::ranges::all_of(words, [&](const std::string& word) {
      const bool is_unwanted = word.starts_with('-');
      return (plan.find(word.substr(is_unwanted ? 1 : 0)) == std::string::npos) == is_unwanted;
    });
  }
};

void PrintTo(const KernelFamily& family, std::ostream* stream) { *stream << family.name; }

GemmProblem small_product(const Operand& a, const Operand& b, std::int64_t m = 300) {
  return {.m = m, .n = 264, .k = m < 64 ? 2304 : 640, .a = a, .b = b, .d = {bf16}};
}

GemmProblem followed_by(GemmProblem problem, const char* epilogue, std::vector<EpilogueInput> inputs = {}) {
  problem.n = 512;
  problem.epilogue = epilogue;
  problem.inputs = std::move(inputs);
  return problem;
}

GemmProblem among_groups(GemmProblem problem, const Groups& groups) {
  problem.batch_count = 4;
  problem.groups = groups;
  return problem;
}

GemmProblem small_convolution(ConvKind kind, std::int64_t channels = 64, std::int64_t groups = 1) {
  const ConvWindow window = {.stride = {2, 1}, .padding = {1, 1}, .groups = groups};
  return conv_problem({kind, {3, channels, 13, 11}, {64, channels / groups, 3, 3}, window}, f16, f16, f16);
}

std::vector<KernelFamily> kernel_families() {
  using enum ConvKind;
  using enum Layout;
  const Operand int4 = {u4, column_major, BlockScales{{128, 1}, row_major, bf16}, u4};
  const Operand mxfp4 = {e2m1, column_major, BlockScales{{32, 1}, row_major, ue8m0}};
  const GemmProblem dense = small_product(bf16_rows, bf16_columns), thin = small_product(bf16_rows, bf16_columns, 13);
  const GemmProblem blockwise = small_product(blockwise_a, blockwise_b);
  const GemmProblem residual = followed_by(dense, "gelu_tanh(acc) + x", {{"x", bf16, InputShape::full}});
  const GemmProblem reduced = followed_by(dense, "acc, sum(acc, axis=-1), amax(acc, axis=-2)");
  const GemmProblem gated = followed_by(dense, "a, b = halves(acc); quantize(relu(a) * b, e4m3, block=(1, 128))");
  const GemmProblem sparse = small_product({.type = bf16, .is_sparse = true}, bf16_columns);
  GemmProblem triangle = small_product(bf16_rows, bf16_columns, 264);
  triangle.d.form.structure = Structure::symmetric;
  GemmProblem complex = small_product({.type = cf16, .is_planar = true}, {cf16}, 70);
  complex.d.type = cf32;
  const auto applied = [](const char* text) { return Application{"", text, 1000, 0}.problem(70); };

  return {
      {"Cooperative", dense, {"hopper_128x", "_1x1", "-pingpong", "-swapped", "-serial", "-parallel", "-stream"}},
      {"Multicast", dense, {"hopper_128x", "_2x1", "-pingpong"}},
      {"PingPong", residual, {"hopper", "pingpong", "-unfused"}},
      {"Residual", residual, {"hopper", "-pingpong", "-unfused"}},
      {"Reductions", reduced, {"hopper", "-unfused"}},
      {"QuantizingGate", gated, {"hopper", "-unfused"}},
      {"Blockwise", blockwise, {"hopper_128x", "-swapped"}},
      {"FewRows", thin, {"hopper", "swapped"}, {.sm_limit = 2, .split_k = SplitK::none}},
      {"SerialSplit", thin, {"hopper", "serial"}, {.split_k = SplitK::serial}},
      {"ParallelSplit", thin, {"hopper", "parallel"}, {.split_k = SplitK::parallel}},
      {"StreamSplit", thin, {"hopper", "stream"}, {.sm_limit = 4, .split_k = SplitK::stream}},
      {"GroupsOfRows", among_groups(blockwise, {}), {"hopper"}},
      {"GatherAndScatter", among_groups(dense, {.gather = {{99}}, .scatter = {{300}}}), {"hopper", "gathering"}},
      {"GroupsAlongK",
       among_groups(small_product({bf16, column_major}, bf16_rows, 136), {Grouping::depth_ends}),
       {"hopper"}},
      {"Triangle", triangle, {"hopper"}},
      {"NarrowWeights", small_product(bf16_rows, int4, 150), {"hopper", "swapped", "-decoded"}},
      {"NarrowWeightsInShifts", small_product(bf16_rows, mxfp4, 13), {"hopper", "shifts"}},
      {"Sparse", sparse, {"hopper", "-decoded"}},
      {"Forward", small_convolution(forward), {"hopper"}},
      {"DataGradient", small_convolution(data_gradient), {"hopper"}},
      {"WeightGradient", small_convolution(weight_gradient), {"hopper"}},
      {"FewChannels", small_convolution(forward, 3), {"hopper"}},
      {"Repacking", small_product({e4m3, column_major}, {e4m3}, 151), {"hopper"}},
      {"Decoding", small_product(bf16_rows, mxfp4, 150), {"hopper", "decoded"}},
      {"Complex", complex, {"hopper"}},
      {"StandaloneRows", norm_and_quantize(1280).problem(37), {"standalone"}},
      {"StandaloneColumns", applied("x - mean(x, axis=-2)"), {"standalone"}},
      {"PortableTensorCores", reduced, {"portable", "-unfused"}},
      {"PortableBlockwise", among_groups(blockwise, {}), {"portable", "-decoded"}},
      {"PortableNarrowWeights", small_product(bf16_rows, int4, 13), {"portable", "parallel", "-decoded"}, {}},
      {"PortableF32", small_product({f32}, {f32}, 70), {"portable"}},
      {"PortableF64", small_product({f64}, {f64}, 70), {"portable"}},
      {"PortableConvolution", small_convolution(data_gradient), {"portable"}},
      {"PortableDepthwise", small_convolution(forward, 64, 64), {"depthwise"}},
  };
}

TEST(KernelFamiliesForAnH100, EachHasAPlan) {
  for (const KernelFamily& family : kernel_families()) {
    std::string names;
    const auto is_member = [&](const auto& plan) {
      names += " " + plan->variant();
      return family.has_member(plan->variant());
    };
    EXPECT_TRUE(std::ranges::any_of(offers_for_h100(family.problem, family.planning), is_member))
        << family.name << " is not among" << names;
  }
}

class KernelFamilyOnGpu : public testing::TestWithParam<KernelFamily> {};
INSTANTIATE_TEST_SUITE_P(, KernelFamilyOnGpu, testing::ValuesIn(kernel_families()), testing::PrintToStringParamName());

TEST_P(KernelFamilyOnGpu, IsRight) {
  SKIP_WITHOUT_GPU();
  const KernelFamily& family = GetParam();
  if (family.words.front().starts_with("hopper") && !uses_hopper_engine()) GTEST_SKIP() << "it needs the Hopper engine";
  const std::vector<Operation> offered = Manifest(family.problem, family.planning).operations();
  const auto member =
      std::ranges::find_if(offered, [&](const Operation& operation) { return family.has_member(operation.name()); });
  ASSERT_NE(member, offered.end());
  const reference::Verdict verdict = GemmTensors({family.problem}, Device::cuda()).run_and_verify(*member);
  EXPECT_TRUE(verdict.passed) << member->name() << ": " << verdict.summary;
}

TEST(KernelFamilyOfCallsOnGpu, List) {
  SKIP_WITHOUT_GPU();
  std::deque<GemmTensors> tensors;
  std::vector<GemmArguments> products;
  for (const std::int64_t m : {70, 200, 131})
    products.push_back(
        tensors.emplace_back(GemmCase{small_product(bf16_rows, bf16_columns, m)}, Device::cuda()).arguments());
  gemm(products, {.sm_limit = 2});
  for (GemmTensors& product : tensors) {
    const reference::Verdict verdict = product.verify(reference::Accumulation::tensor_cores);
    EXPECT_TRUE(verdict.passed) << verdict.summary;
  }
}

// Square blocks go through tiles in shared memory, and whole rows through two passes.
TEST(KernelFamilyOfCallsOnGpu, Quantize) {
  SKIP_WITHOUT_GPU();
  const Tensor on_host(bf16, {136, 384});
  fill(on_host, Distribution::gaussian(0, 1));
  const Tensor on_gpu = on_host.to(Device::cuda());
  for (const QuantizationScheme& scheme :
       {QuantizationScheme{e4m3, {1, 128}}, {e4m3, {128, 128}}, {s8, Block::per_row()}, parse_scheme("nvfp4")}) {
    const auto [direct, transposed] = quantize_with_transpose(on_gpu, scheme);
    const auto [expected, expected_transposed] = quantize_with_transpose(on_host, scheme);
    EXPECT_TRUE(read_values(direct.dequantize()) == read_values(expected.dequantize()));
    EXPECT_TRUE(read_values(transposed.dequantize()) == read_values(expected_transposed.dequantize()));
  }
}

}  // namespace
}  // namespace stiletto
