// Compiles a spread of kernels, which needs no GPU. A spill or a serialised wgmma costs speed without a word.
#include <gtest/gtest.h>

#include <map>

#include "gpu/problems.h"
#include "runtime/threads.h"
#include "support/gpu.h"

namespace stiletto::gpu {
namespace {

class Spread {
 public:
  void add(const Plan& plan) {
    for (KernelSource& source : plan.sources()) sources_.emplace(source.text, std::pair(plan.variant(), source));
  }
  void add_list(const GemmProblem& problem, std::size_t count) {
    const auto plan = plan_for_h100(problem, {.split_k = SplitK::none}).plans.front();
    for (KernelSource& source : plan->joint_sources(count))
      sources_.emplace(source.text, std::pair(plan->variant(), source));
  }
  void add_first_choice(const GemmProblem& problem, const PlanOptions& options = {}) {
    add(*plan_for_h100(problem, options).plans.front());
  }
  void add_every_tiling(const GemmProblem& problem) {
    for (const auto& plan : plan_for_h100(problem, {.split_k = SplitK::none}).plans)
      if (plan->variant().starts_with("hopper") && !plan->variant().ends_with("_swapped")) add(*plan);
  }

  void expect_clean() const {
    ASSERT_FALSE(sources_.empty());
    parallel_for(std::ssize(sources_), [&](std::int64_t i) {
      const auto& [variant, source] = std::next(sources_.begin(), i)->second;
      const CompiledKernel kernel = compile(source);
      EXPECT_TRUE(kernel.local_bytes == 0 && !kernel.serialises_wgmma) << variant << "\n" << kernel.log << source.text;
    });
  }

 private:
  std::map<std::string, std::pair<std::string, KernelSource>> sources_;
};

TEST(CompilesCleanly, EveryDenseTiling) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  spread.add_every_tiling(dense(DataType::bf16));
  spread.expect_clean();
}

TEST(CompilesCleanly, EveryBlockwiseTiling) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  spread.add_every_tiling(blockwise());
  spread.expect_clean();
}

TEST(CompilesCleanly, EverySplit) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  for (GemmProblem problem : {dense(DataType::bf16), with_bias_and_gelu(blockwise())}) {
    for (const int m : {16, 640}) {
      problem.m = m, problem.n = 2048, problem.k = 16384;
      for (const SplitK mode : {SplitK::serial, SplitK::stream}) spread.add_first_choice(problem, {.split_k = mode});
    }
  }
  spread.expect_clean();
}

TEST(CompilesCleanly, ScalesOfEveryKind) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  for (const auto& [rows, columns] : {std::pair(1, 1), {1, 32}, {1, 256}, {64, 1}, {128, 64}})
    spread.add_first_choice(blockwise(rows, columns));
  for (const bool fast : {false, true}) {
    GemmProblem problem = blockwise(1, 1, Block::whole);
    problem.b.type = DataType::e5m2;
    problem.fast_accumulation = fast;
    spread.add_first_choice(problem);
  }
  spread.expect_clean();
}

TEST(CompilesCleanly, LayoutsOutputsAndEpilogues) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  for (const GemmProblem& plain : {dense(DataType::f16), blockwise()}) {
    spread.add_first_choice(with_bias_and_gelu(plain));
    GemmProblem problem = plain;
    problem.c = problem.d = {DataType::f32};
    spread.add_first_choice(problem);
    problem.a.layout = Layout::column_major, problem.b.layout = Layout::row_major;
    problem.c = problem.d = {DataType::f16, Layout::column_major};
    spread.add_first_choice(problem);
    problem = plain;
    problem.m = 4095, problem.n = 4097, problem.k = 4099;
    spread.add_first_choice(problem);
  }
  spread.expect_clean();
}

TEST(CompilesCleanly, GatesReductionsAndSeveralOutputs) {
  SKIP_WITHOUT_NVRTC();
  const EpilogueInput residual{"x", DataType::bf16, InputShape::full};
  Spread spread;
  for (GemmProblem problem : {dense(DataType::bf16), blockwise()}) {
    problem.epilogue = "gate, up = halves(acc); quantize(silu(gate) * up, e4m3, block=(1, 128))";
    spread.add_first_choice(problem);
    problem.epilogue = "h = acc + x; return bf16(h), sum(h * h, axis=-1), mask(h > 0)";
    problem.inputs = {residual};
    spread.add_first_choice(problem);
  }
  spread.expect_clean();
}

TEST(CompilesCleanly, ManyInputs) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  for (GemmProblem problem : {dense(DataType::bf16), blockwise()}) {
    problem.epilogue = "acc";
    for (int i = 0; i < 18; ++i) {
      const InputShape shape = std::array{InputShape::full, InputShape::per_column, InputShape::per_row}[i % 3];
      problem.inputs.push_back({"x" + std::to_string(i), i % 2 == 0 ? DataType::bf16 : DataType::f32, shape});
      problem.epilogue = "(" + problem.epilogue + (i % 2 == 0 ? " + " : " * ") + problem.inputs.back().name + ")";
    }
    for (const auto& plan : plan_for_h100(problem).plans) {
      if (plan->variant().ends_with("_unfused")) continue;
      spread.add(*plan);
      break;
    }
  }
  spread.expect_clean();
}

TEST(CompilesCleanly, MasksWhoseAddressesTakeRegisters) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  for (const int count : {1, 8}) {
    GemmProblem problem = blockwise();
    problem.epilogue = "acc";
    for (int i = 0; i < count; ++i) {
      problem.inputs.push_back({"x" + std::to_string(i), DataType::b1, InputShape::full});
      problem.epilogue += " + " + problem.inputs.back().name;
    }
    const auto plan = plan_for_h100(problem).plans.front();
    EXPECT_TRUE(plan->describe().tensor_cores) << problem.epilogue;
    spread.add(*plan);
  }
  spread.expect_clean();
}

TEST(CompilesCleanly, MoreFullInputsThanTheRingTakes) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  for (const auto& [type, count] : {std::pair(DataType::f32, 2), {DataType::bf16, 5}}) {
    GemmProblem problem = dense(DataType::bf16, 4096, 4096, 1024);
    problem.epilogue = "acc";
    for (int i = 0; i < count; ++i) {
      problem.inputs.push_back({"x" + std::to_string(i), type, InputShape::full});
      problem.epilogue += " + " + problem.inputs.back().name;
    }
    spread.add_first_choice(problem);
  }
  spread.expect_clean();
}

TEST(CompilesCleanly, NarrowWeightsBesideFewRowsAndMany) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  for (const int m : {16, 4096}) {
    GemmProblem with_zero_points = narrow(DataType::u4, m);
    with_zero_points.b.zero_point_type = DataType::u4;
    spread.add_first_choice(with_zero_points);
    spread.add_first_choice(narrow(DataType::e2m1, m / 8, 32, DataType::ue8m0));
  }
  spread.add_first_choice(narrow(DataType::e3m2, 64, 32, DataType::ue8m0));
  GemmProblem beside_fp8 = narrow(DataType::s4, 128);
  beside_fp8.a = blockwise().a;
  spread.add_first_choice(beside_fp8);
  spread.expect_clean();
}

TEST(CompilesCleanly, GroupsTrianglesAndSparseOperands) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  spread.add_first_choice(in_groups(blockwise(), {.gather = RowIndices{512}}));
  spread.add_first_choice(in_groups(dense(DataType::bf16), {.scatter = RowIndices{4096}}));
  spread.add_first_choice(in_groups(dense(DataType::bf16), {Grouping::depth_ends}));
  GemmProblem triangle = dense(DataType::tf32), sparse = dense(DataType::s8);
  triangle.d.form.structure = Structure::symmetric;
  sparse.a.is_sparse = true;
  spread.add_first_choice(triangle);
  spread.add_first_choice(sparse);
  spread.expect_clean();
}

TEST(CompilesCleanly, ShortAndLongLists) {
  SKIP_WITHOUT_NVRTC();
  Spread spread;
  spread.add_list(dense(DataType::bf16), 2);
  spread.add_list(with_bias_and_gelu(dense(DataType::bf16)), 100);
  spread.add_list(blockwise(), 100);
  spread.expect_clean();
}

TEST(CompilesCleanly, EveryPrimitiveOnEveryEngine) {
  SKIP_WITHOUT_NVRTC();
  GemmProblem problem = dense(DataType::bf16, 64, 16, 64);
  problem.epilogue =
      "where(acc < s, exp(acc) / sqrt(abs(acc)), log(acc) - rsqrt(acc)) * (acc <= 1) * (acc == 2)"
      " + minimum(tanh(-acc), maximum(sigmoid(acc), erfc(e4m3(acc))))";
  problem.inputs = {{"s", DataType::e5m2, InputShape::scalar}};
  Spread spread;
  spread.add_first_choice(problem);
  GpuProperties card = h100_properties();
  card.compute_capability = 80;
  spread.add(*plan(lower(problem), card, {}).plans.front());
  spread.expect_clean();
}

}  // namespace
}  // namespace stiletto::gpu
