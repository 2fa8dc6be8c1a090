// What can be told of the standalone kernels without a GPU. Their results are checked in gemm/apply_test.cpp.
#include "gpu/standalone/planner.h"

#include <gmock/gmock.h>

#include <set>

#include "epilogue/parser.h"
#include "gpu/node_source.h"
#include "gpu/route.h"
#include "problem/lowering.h"
#include "runtime/threads.h"
#include "support/applications.h"
#include "support/gpu.h"

namespace stiletto::gpu {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// With packed tensors.
Pass pass_for(const GemmProblem& problem) {
  if (problem.has_product) return gpu_pass_of(lower(problem));
  Pass pass{problem.batch_count, with_multiply_adds(epilogue::parse(problem))};
  const auto packed = [&](DataType type, std::int64_t rows, std::int64_t columns) {
    return Storage{type, problem.batch_count > 1 ? rows * columns : 0, columns, 1};
  };
  for (const EpilogueInput& input : pass.graph.inputs)
    pass.inputs.push_back({{Place::Kind::input, pass.inputs.size()}, packed(input.type, input.rows, input.columns)});
  for (const epilogue::Output& output : pass.graph.outputs) {
    const auto [rows, columns] = pass.graph.shapes[output.node];
    pass.outputs.push_back({{Place::Kind::output, pass.outputs.size()}, packed(output.type, rows, columns)});
  }
  return pass;
}

std::vector<KernelSource> sources_for(const GemmProblem& problem, int compute_capability = 90,
                                      const PlanOptions& options = {}) {
  GpuProperties card = h100_properties();
  card.compute_capability = compute_capability;
  Arena arena;
  std::vector<KernelSource> sources;
  for (const auto& launch : plan_standalone(pass_for(problem), arena, Target(card, options)).launches)
    sources.push_back(launch->source());
  return sources;
}

void expect_no_spills(const std::vector<KernelSource>& sources) {
  ASSERT_FALSE(sources.empty());
  parallel_for(std::ssize(sources), [&](std::int64_t i) {
    const CompiledKernel kernel = compile(sources[i]);
    EXPECT_EQ(kernel.local_bytes, 0) << kernel.log << sources[i].text;
  });
}

TEST(Standalone, TakesNoMoreLaunchesThanTheGraphNeeds) {
  for (const Application& application : applications())
    EXPECT_EQ(sources_for(application.problem(300)).size(), application.launches) << application.name;
}

TEST(Standalone, AChainOfCutsTakesLaunchesInProportionToItsLength) {
  std::string text = "y = x\n";
  for (int block = 10; block < 34; ++block) text += "y = max(y, axis=-1, block=" + std::to_string(block) + ") - y\n";
  EXPECT_LE(sources_for(Application{"", text + "y", 1000, 0}.problem(8)).size(), 2 * 24);
}

TEST(Standalone, OneKernelServesEveryCountOfRowsAndEntries) {
  for (const Application& application : applications()) {
    if (application.launches > 1 || application.name == "column_totals") continue;  // A mean holds its count.
    const std::string first = sources_for(application.problem(2)).front().text;
    for (const std::int64_t rows : {16, 129, 8192})
      EXPECT_EQ(sources_for(application.problem(rows)).front().text, first) << application.name << ", " << rows;
  }
  const Application norm = norm_and_quantize();
  EXPECT_EQ(sources_for(norm.problem(5, 3)).front().text, sources_for(norm.problem(64)).front().text);
}

TEST(Standalone, FewKernelsFinishAnyNumberOfPartialResults) {
  std::set<std::string> of_a_row, of_columns;
  for (std::int64_t count = 2000; count <= 60000; count += 997) {
    const std::vector<EpilogueInput> inputs = {{"x", DataType::f32, InputShape::full}};
    for (const KernelSource& source : sources_for(Application{"", "sum(x)", count, 1, inputs}.problem(1)))
      of_a_row.insert(source.text);
    for (const KernelSource& source :
         sources_for(Application{"", "sum(x, axis=-2)", 4096, 1, inputs}.problem(count / 16)))
      of_columns.insert(source.text);
  }
  EXPECT_LE(of_a_row.size(), 4);
  EXPECT_EQ(of_columns.size(), 1);
}

TEST(Standalone, AnEmptyResultTakesNoLaunchButAReductionOfNothingDoes) {
  const auto launches = [](const std::string& text, std::int64_t rows, std::int64_t columns, std::int64_t entries = 1) {
    return sources_for(Application{"", text, columns, 1}.problem(rows, entries)).size();
  };
  EXPECT_EQ(launches("x + 1", 0, 8), 0);
  EXPECT_EQ(launches("x + 1", 8, 0), 0);
  EXPECT_EQ(launches("sum(x)", 8, 8, 0), 0);
  EXPECT_EQ(launches("sum(x, axis=-1)", 0, 8), 0);
  EXPECT_EQ(launches("sum(x, axis=-1)", 8, 0), 1);
  EXPECT_EQ(launches("sum(x, axis=-2)", 0, 8), 1);
}

TEST(Standalone, NormAndQuantizeReadsEachRowOnceAndMeetsOneBarrier) {
  SKIP_WITHOUT_NVRTC();
  const CompiledKernel kernel = compile(sources_for(norm_and_quantize().problem(8192)).front());
  const auto count = [&](const std::string& instruction) {
    int found = 0;
    for (auto at = kernel.ptx.find(instruction); at != std::string::npos; at = kernel.ptx.find(instruction, at + 1))
      ++found;
    return found;
  };
  EXPECT_EQ(count("ld.global"), 6);  // Two packets of three inputs.
  EXPECT_EQ(count("ld.global.v4"), 6);
  EXPECT_EQ(count("bar.sync"), 1);
  EXPECT_LE(kernel.registers, 48);  // Three blocks to an SM.
}

TEST(Standalone, TheCombineOfExpertsIsOneKernelWithoutABarrierThatReadsWholePackets) {
  SKIP_WITHOUT_NVRTC();
  for (const GemmProblem& problem :
       {combine_by_lookups(8, 7168, 512).problem(64), combine_down_columns(7168).problem(8, 64)}) {
    const std::vector<KernelSource> sources = sources_for(problem);
    ASSERT_EQ(sources.size(), 1);
    const CompiledKernel kernel = compile(sources.front());
    EXPECT_THAT(kernel.ptx,
                testing::AllOf(HasSubstr("ld.global.v4"), Not(HasSubstr("bar.sync")), Not(HasSubstr(".f64"))));
    EXPECT_LE(kernel.registers, 80);
  }
}

TEST(Standalone, GroupsThatShareRowsShareThemInTheWorkspace) {
  const auto bytes_for = [](std::int64_t groups) {
    GemmProblem problem{.m = 1000, .n = 64, .k = 8, .batch_count = groups, .epilogue = "acc - max(acc, axis=-2)"};
    problem.groups.emplace();
    Arena arena;
    plan_standalone(cut_after_product(pass_for(problem), arena).rest, arena, Target(h100_properties(), {}));
    return arena.bytes();
  };
  EXPECT_EQ(bytes_for(100), (1000 + 100) * 64 * sizeof(float));
}

TEST(Standalone, CIsCopiedFirstUnlessEachElementOrPairOfDNeedsOnlyItsOwn) {
  const auto passes_for = [](DataType type, const std::string& text) {
    const Operand operand{type};
    Contraction contraction =
        lower({.m = 4, .n = 8, .k = 8, .a = operand, .b = operand, .c = operand, .d = operand, .epilogue = text});
    Arena arena;
    return apart_from_c(cut_after_product(pass_of(contraction), arena).rest, arena).size();
  };
  EXPECT_EQ(passes_for(DataType::f64, "relu(acc)"), 1);
  EXPECT_EQ(passes_for(DataType::cf64, "conj(acc) * acc"), 1);
  EXPECT_EQ(passes_for(DataType::f64, "a, b = halves(acc); join_halves(b, a)"), 2);
  EXPECT_EQ(passes_for(DataType::f64, "acc, sum(acc)"), 2);
  EXPECT_EQ(passes_for(DataType::f32, "acc, sum(acc)"), 1);  // The product has applied it.
}

TEST(Standalone, IsNotNeededForAComplexProductWithCAndABias) {
  const Operand operand{DataType::cf32};
  GemmProblem problem{
      .m = 64, .n = 64, .k = 8, .a = operand, .b = operand, .c = operand, .d = operand, .epilogue = "conj(acc) + bias"};
  problem.inputs = {{"bias", DataType::cf16, InputShape::per_column}};
  const std::variant<Fusion, std::string> fused = fuse(pass_for(problem));
  EXPECT_TRUE(std::holds_alternative<Fusion>(fused)) << std::get<std::string>(fused);
}

TEST(Standalone, NamesStayOutOfTheSource) {
  const Application application{"", "secret_name + 1", 64, 1, {{"secret_name", DataType::f32, InputShape::full}}};
  EXPECT_THAT(sources_for(application.problem(4)).front().text, Not(HasSubstr("secret")));
}

TEST(CompilesCleanly, StandaloneKernels) {
  SKIP_WITHOUT_NVRTC();
  const std::set<std::string> chosen = {"softmax", "head_norm_and_rotary", "heads_of_96", "masks",
                                        "dropout", "norm_gradient"};
  std::vector<KernelSource> sources;
  for (const Application& application : applications())
    if (chosen.contains(application.name))
      for (KernelSource& source : sources_for(application.problem(300))) sources.push_back(std::move(source));
  sources.push_back(sources_for(norm_and_quantize().problem(16), 80).front());
  sources.push_back(sources_for(norm_and_quantize(std::int64_t{3} << 30).problem(2), 100, {.sm_limit = 8}).back());
  expect_no_spills(sources);
}

TEST(CompilesCleanly, StandaloneKernelsForGroupsTrianglesAndF64) {
  SKIP_WITHOUT_NVRTC();
  GemmProblem grouped = beside_a_product({"", "return x - max(x, axis=-1), sum(x, axis=-2)", 1000, 2}, 300, 8);
  grouped.groups = {.scatter = RowIndices{500}};
  GemmProblem triangular = beside_a_product({"", "return exp(x) / 3, s32(x), e4m3(x)", 300, 1}, 300, 1);
  triangular.a.type = triangular.b.type = DataType::f64;
  triangular.d = {.type = DataType::f64, .form = {Structure::symmetric}};
  std::vector<KernelSource> sources = sources_for(grouped);
  EXPECT_EQ(sources.size(), 2);
  sources.push_back(sources_for(triangular, 80).front());
  expect_no_spills(sources);
}

}  // namespace
}  // namespace stiletto::gpu
