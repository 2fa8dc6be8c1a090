// Random epilogues over the whole language. sweep.h says how the environment can choose others.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gemm/plan_kinds.h"
#include "gemm/sweep.h"
#include "support/backends.h"

namespace stiletto {
namespace {

// A GPU's cases need many tiles, and each takes seconds to compile. Those of the CPU can be smaller, and more.
constexpr std::uint64_t gpu_case_count = 240, cpu_case_count = 600;

RandomCase gpu_case(std::uint64_t seed, std::uint64_t index) { return random_graph_case(seed, index, 600'000); }
RandomCase cpu_case(std::uint64_t seed, std::uint64_t index) { return random_graph_case(seed, index, 24'000); }

class RandomGraphs : public OnEachBackend {};
RUN_ON_EACH_BACKEND(RandomGraphs);

TEST_P(RandomGraphs, MatchTheReference) {
  const bool on_gpu = GetParam() == Backend::cuda;
  sweep(GetParam(), on_gpu ? gpu_case_count : cpu_case_count, on_gpu ? gpu_case : cpu_case,
        [](const std::vector<Operation>& offered, std::uint64_t seed) { return first_and_others(offered, seed); });
}

TEST(RandomGraphsForAnH100, AllHavePlansAndEachKindGetsItsTurn) {
  std::map<std::string, int> turns = {{"portable", 0}, {"swapped", 0}, {"pingpong", 0}, {"serial", 0},
                                      {"parallel", 0}, {"stream", 0},  {"unfused", 0}};
  int fused = 0;
  for (std::uint64_t index = 0; index < gpu_case_count; ++index) {
    const RandomCase chosen = gpu_case(0, index);
    SCOPED_TRACE(fmt::format("case {}: {}", index, describe(chosen.gemm)));
    EXPECT_NO_THROW({
      const auto plans = plans_for_h100(chosen);
      EXPECT_FALSE(plans.empty());
      for (const auto& plan : plans) {
        static_cast<void>(plan->sources());
        fused += plan->describe().tensor_cores && !plan->variant().ends_with("unfused") ? 1 : 0;
        for (auto& [word, count] : turns) count += plan->variant().find(word) != std::string::npos ? 1 : 0;
      }
    });
  }
  for (const auto& [word, count] : turns) EXPECT_GE(count, 10) << word;
  EXPECT_GE(fused, 120);
}

TEST(RandomGraphsForAnH100, AHandfulCompile) {
  SKIP_WITHOUT_NVRTC();
  expect_kernels_to_compile(sweep_range(3), gpu_case);
}

TEST(RandomGraphCases, UseTheWholeLanguage) {
  std::set<std::size_t> node_kinds;
  std::set<std::vector<int>> reductions;
  std::set<DataType> output_types;
  std::size_t most_inputs = 0, without_product = 0;
  for (std::uint64_t index = 0; index < gpu_case_count; ++index) {
    const GemmProblem problem = gpu_case(0, index).gemm.problem;
    SCOPED_TRACE(problem.epilogue);
    epilogue::Graph graph;
    EXPECT_NO_THROW(graph = epilogue::parse(problem));
    for (const epilogue::Node& node : graph.nodes) {
      node_kinds.insert(node.index());
      if (const auto* reduce = std::get_if<epilogue::Reduce>(&node))
        reductions.insert({int(reduce->reduction), reduce->block.rows == Block::whole ? 1 : 0,
                           reduce->block.columns == Block::whole ? 1 : 0});
    }
    for (const epilogue::Output& output : graph.outputs) output_types.insert(output.type);
    most_inputs = std::max(most_inputs, graph.inputs.size());
    without_product += problem.has_product ? 0 : 1;
  }
  EXPECT_EQ(node_kinds.size(), std::variant_size_v<epilogue::Node>);
  EXPECT_EQ(reductions.size(), std::size(epilogue::reductions) * 4) << "each in blocks, by rows, by columns and of all";
  EXPECT_GE(output_types.size(), 14);
  EXPECT_GE(most_inputs, 12);
  EXPECT_GE(without_product, 24);
}

// The check must have teeth: it should notice when the outputs are those of slightly other inputs.
TEST(RandomGraphCases, FailTheCheckWhenAlphaIsSlightlyWrong) {
  int tried = 0, noticed = 0;
  for (std::uint64_t index = 0; index < 100; ++index) {
    const GemmCase gemm = random_graph_case(0, index, 4000).gemm;
    if (gemm.problem.m * gemm.problem.k * gemm.problem.batch_count == 0) continue;
    GemmTensors tensors(gemm, Device::host());
    GemmArguments wrong = tensors.arguments();
    wrong.alpha *= 1.05;
    Operation(gemm.problem, {.backend = Backend::cpu}).run(wrong);
    ++tried;
    noticed += tensors.verify(reference::Accumulation::tensor_cores).passed ? 0 : 1;
  }
  EXPECT_GE(noticed, tried * 85 / 100) << "of " << tried;
}

}  // namespace
}  // namespace stiletto
