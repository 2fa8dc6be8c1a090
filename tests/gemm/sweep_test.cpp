// Random problems through the public interface. sweep.h says how the environment can choose others.
#include "gemm/sweep.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <ostream>
#include <set>
#include <vector>

#include "gemm/convolution_case.h"
#include "gemm/families.h"
#include "gemm/plan_kinds.h"
#include "support/backends.h"

namespace stiletto {
namespace {

constexpr std::uint64_t default_count = 320, family_gpu_count = 56, family_cpu_count = 84, convolution_count = 300;

class Sweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Sweep);

TEST_P(Sweep, RandomProblemsMatchTheReference) {
  sweep(GetParam(), default_count, random_case, [](const std::vector<Operation>& offered, std::uint64_t choice) {
    return std::vector{offered[choice % offered.size()]};
  });
}

// A GPU takes longer, because it compiles a kernel for the first plan of each case and for one or two of other kinds.
void sweep_family(Backend backend, const MakeCase& make_case, std::optional<std::uint64_t> count = {}) {
  sweep(backend, count.value_or(backend == Backend::cuda ? family_gpu_count : family_cpu_count), make_case,
        [](const std::vector<Operation>& offered, std::uint64_t choice) { return first_and_others(offered, choice); });
}

class GroupedSweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(GroupedSweep);
TEST_P(GroupedSweep, MatchesTheReference) { sweep_family(GetParam(), grouped_case); }

class MixedSweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(MixedSweep);
TEST_P(MixedSweep, MatchesTheReference) { sweep_family(GetParam(), mixed_case); }

class PrecisionSweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(PrecisionSweep);
TEST_P(PrecisionSweep, MatchesTheReference) { sweep_family(GetParam(), precision_case); }

class ComplexSweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(ComplexSweep);
TEST_P(ComplexSweep, MatchesTheReference) { sweep_family(GetParam(), complex_case); }

class SparseSweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(SparseSweep);
TEST_P(SparseSweep, MatchesTheReference) { sweep_family(GetParam(), sparse_case); }

class BlasSweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(BlasSweep);
TEST_P(BlasSweep, MatchesTheReference) { sweep_family(GetParam(), blas_case); }

class ConvSweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(ConvSweep);
TEST_P(ConvSweep, MatchesTheReference) { sweep_family(GetParam(), convolution_case, convolution_count); }

struct Family {
  const char* name;
  MakeCase make_case;
};

void PrintTo(const Family& family, std::ostream* stream) { *stream << family.name; }

class EachFamily : public testing::TestWithParam<Family> {};
INSTANTIATE_TEST_SUITE_P(, EachFamily,
                         testing::Values(Family{"Grouped", grouped_case}, Family{"Mixed", mixed_case},
                                         Family{"Precision", precision_case}, Family{"Complex", complex_case},
                                         Family{"Sparse", sparse_case}, Family{"Blas", blas_case},
                                         Family{"Conv", convolution_case}),
                         testing::PrintToStringParamName());

// With STILETTO_SWEEP_COUNT set it also compiles their kernels, which takes seconds for each case.
TEST_P(EachFamily, HasPlansForAnH100) {
  const auto [seed, first, count] = sweep_range(family_gpu_count);
  for (std::uint64_t index = first; index < first + count; ++index) {
    const RandomCase chosen = GetParam().make_case(seed, index);
    SCOPED_TRACE(fmt::format("case {}: {}", index, describe(chosen.gemm)));
    EXPECT_NO_THROW({
      const auto plans = plans_for_h100(chosen);
      EXPECT_FALSE(plans.empty());
      for (const auto& plan : plans) static_cast<void>(plan->sources());
    });
  }
  if (nvrtc_version()) expect_kernels_to_compile(sweep_range(0), GetParam().make_case);
}

// The sweeps check on the host. Here the reference also computes, and reads the operands on `device`.
void expect_reference_to_agree_with_itself(const MakeCase& make_case, Device device, std::uint64_t usual_count) {
  const auto [seed, first, count] = sweep_range(usual_count);
  for (std::uint64_t index = first; index < first + count; ++index) {
    const GemmCase gemm = make_case(seed, index).gemm;
    SCOPED_TRACE(fmt::format("case {}: {}", index, describe(gemm)));
    GemmTensors on_host(gemm, Device::host());
    const GemmTensors on_device(gemm, device);
    GemmArguments arguments = on_host.arguments();
    arguments.a = on_device.arguments().a;
    arguments.b = on_device.arguments().b;
    arguments.groups = on_device.arguments().groups;
    arguments.gather = on_device.arguments().gather;
    reference::gemm(gemm.problem, arguments);
    const reference::Verdict verdict = on_host.verify(reference::Accumulation::f32);
    EXPECT_TRUE(verdict.passed) << verdict.summary;
    if (device.is_cuda() && !gemm.d_is_c) {
      EXPECT_TRUE(reference::verify(gemm.problem, arguments, reference::Accumulation::f32).passed);
    }
  }
}

TEST_P(EachFamily, RunsOnTheReference) {
  expect_reference_to_agree_with_itself(GetParam().make_case, Device::host(), 12);
}

TEST_P(EachFamily, RunsOnTheReferenceOnGpu) {
  SKIP_WITHOUT_GPU();
  expect_reference_to_agree_with_itself(GetParam().make_case, Device::cuda(), family_gpu_count);
}

TEST(RandomCases, CoverEveryBlockShapeLayoutAndPairOfTypes) {
  std::set<std::vector<std::int64_t>> blocks, layouts, pairs, empty_axes;
  for (std::uint64_t index = 0; index < default_count; ++index) {
    const GemmProblem problem = random_case(0, index).gemm.problem;
    const std::vector sizes = {problem.m, problem.n, problem.k, problem.batch_count};
    if (const auto zero = std::ranges::find(sizes, 0); zero != sizes.end()) {
      empty_axes.insert({zero - sizes.begin()});
      continue;
    }
    const Operand &a = problem.a, &b = problem.b;
    if (a.scales && b.scales && a.scales->block.columns == 128 && b.scales->block.rows == 128)
      blocks.insert({a.scales->block.rows, b.scales->block.columns});
    if (problem.c) layouts.insert({int(a.layout), int(b.layout), int(problem.c->layout), int(problem.d.layout)});
    pairs.insert({int(a.type), int(b.type)});
  }
  EXPECT_GE(blocks.size(), 12);
  EXPECT_EQ(layouts.size(), 16);
  EXPECT_GE(pairs.size(), 10);
  EXPECT_EQ(empty_axes.size(), 4);
}

}  // namespace
}  // namespace stiletto
