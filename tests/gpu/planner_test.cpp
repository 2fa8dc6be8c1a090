#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "gpu/hopper/launch.h"
#include "gpu/hopper/palette.h"
#include "gpu/hopper/way.h"
#include "gpu/problems.h"

namespace stiletto::gpu {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::set<std::string> kernel_texts(const Contraction& contraction) {
  std::set<std::string> texts;
  for (const auto& offered : plan(contraction, h100_properties(), {.split_k = SplitK::none}).plans)
    for (const KernelSource& source : offered->sources()) texts.insert(source.text);
  return texts;
}

TEST(Planner, PrefersTensorCoresAndAlwaysOffersThePortableKernel) {
  for (const GemmProblem& problem : {dense(DataType::bf16), dense(DataType::f16, 1, 3, 5), blockwise(64, 1)}) {
    const Offers offers = plan_for_h100(problem);
    EXPECT_EQ(offers.plans.front()->describe().engine, "hopper");
    EXPECT_EQ(offers.plans.back()->describe().engine, "portable");
  }
}

TEST(Planner, GivesEachPlanItsOwnName) {
  for (const GemmProblem& problem : {dense(DataType::bf16), blockwise()}) {
    const Offers offers = plan_for_h100(problem);
    std::set<std::string> variants;
    for (const auto& offered : offers.plans) variants.insert(offered->variant());
    EXPECT_EQ(variants.size(), offers.plans.size());
  }
}

TEST(Planner, SaysWhyHopperCannotServe) {
  const std::pair<GemmProblem, const char*> cases[] = {
      {dense(DataType::f32), "cannot read this operand of f32"},
      {dense(DataType::bf16, 64, 64, 0), "axis of length 0"},
      {dense(DataType::bf16, std::int64_t{1} << 31, 8, 8), "axis of length 2147483648"},
      {blockwise(1, 128, 24), "every 24 values of K"},
  };
  for (const auto& [problem, reason] : cases) {
    const Offers offers = plan_for_h100(problem);
    ASSERT_FALSE(offers.plans.empty() || offers.rejections.empty()) << reason;
    EXPECT_EQ(offers.plans.front()->describe().engine, "portable") << reason;
    EXPECT_THAT(offers.rejections.front().reason, HasSubstr(reason));
  }
}

TEST(Planner, SplitsKInParallelWhereACardHasNoOtherWay) {
  GpuProperties card = h100_properties();
  card.compute_capability = 80;
  for (const SplitK mode : {SplitK::serial, SplitK::stream}) {
    const Offers offers = plan(lower(dense(DataType::f16, 8, 1280, 4096)), card, {.split_k = mode});
    ASSERT_FALSE(offers.plans.empty());
    EXPECT_EQ(offers.plans.front()->describe().split_k, SplitK::parallel);
  }
}

TEST(Planner, ServesOtherCardsFromAmpereOn) {
  GpuProperties card = h100_properties();
  card.compute_capability = 89;
  const Offers offers = plan(lower(blockwise()), card, {});
  ASSERT_FALSE(offers.plans.empty());
  EXPECT_EQ(offers.plans.front()->sources().front().compute_capability, 89);

  card.compute_capability = 75;
  const Offers none = plan(lower(blockwise()), card, {});
  EXPECT_TRUE(none.plans.empty());
  EXPECT_THAT(none.rejections.front().reason, HasSubstr("need 80 or more"));
}

TEST(Planner, OffersNoClusterWiderThanTheSmLimit) {
  for (const auto& offered : plan_for_h100(dense(DataType::bf16), {.sm_limit = 1}).plans)
    EXPECT_THAT(offered->describe().cluster, ElementsAre(1, 1, 1));
}

TEST(Planner, RepacksOnlyWhatTmaOrWgmmaCannotRead) {
  const auto workspace = [](const Contraction& contraction) {
    return plan(contraction, h100_properties(), {.split_k = SplitK::none}).plans.front()->workspace_bytes();
  };
  GemmProblem across_k = dense(DataType::bf16, 256, 512, 128);
  across_k.b.layout = Layout::row_major;
  EXPECT_EQ(workspace(lower(across_k)), 0U);
  across_k.a.type = across_k.b.type = DataType::e4m3;
  EXPECT_EQ(workspace(lower(across_k)), 512U * 128);

  Contraction misaligned = lower(dense(DataType::bf16, 256, 512, 128));
  misaligned.a.storage.alignment = 8;
  EXPECT_EQ(workspace(misaligned), 256U * 128 * 2);
}

TEST(Planner, ReadsNarrowSparseAndGatheredOperandsWhereTheyLie) {
  GemmProblem rows_of_scales = narrow(DataType::u4, 16), sparse = dense(DataType::bf16),
              across_k = dense(DataType::bf16);
  rows_of_scales.b.scales->layout = Layout::column_major, rows_of_scales.b.zero_point_type = DataType::u4;
  sparse.a.is_sparse = true;
  GemmProblem gathered = in_groups(blockwise(), {.gather = RowIndices{512}});
  gathered.n = 1024;  // Beside many more columns, a copy costs less.
  across_k.a.layout = Layout::column_major, across_k.b.layout = Layout::row_major;
  for (const GemmProblem& problem :
       {narrow(DataType::s4, 1), narrow(DataType::s4, 4096), narrow(DataType::e2m1, 16, 32, DataType::ue8m0),
        rows_of_scales, sparse, in_groups(narrow(DataType::s2, 64)), gathered,
        in_groups(across_k, {Grouping::depth_ends})}) {
    const auto chosen = plan_for_h100(problem, {.split_k = SplitK::none}).plans.front();
    EXPECT_EQ(chosen->describe().engine, "hopper") << chosen->variant();
    EXPECT_EQ(chosen->workspace_bytes(), 0U) << chosen->variant();
    EXPECT_EQ(chosen->sources().size(), 1U) << chosen->variant();
  }
}

// F32 keeps two values of four, and the tensor cores' TF32 one of two.
TEST(Planner, DecompressesSparseF32ThatIsRoundedToTf32) {
  for (const auto operand : {&GemmProblem::a, &GemmProblem::b}) {
    GemmProblem problem = dense(DataType::f32, 256, 256, 256);
    problem.math = Math::tf32;
    (problem.*operand).is_sparse = true;
    const Offers offers = plan_for_h100(problem, {.split_k = SplitK::none});
    EXPECT_EQ(offers.plans.front()->describe().engine, "hopper");
    for (const auto& offered : offers.plans)
      EXPECT_GE(offered->workspace_bytes(), 256U * 256 * 4) << offered->variant();
  }
}

TEST(Planner, ScattersInVectorsOnlyToRowsThatStartOn16Bytes) {
  for (const std::int64_t m : {1, 2}) {
    for (const std::int64_t pitch : {64, 65}) {
      Contraction contraction = lower(in_groups(dense(DataType::bf16, m, 64, 64), {.scatter = RowIndices{4}}));
      contraction.outputs.front().row_stride = pitch;
      std::vector<Rejection> unused;
      for (const bool swapped : {false, true}) {
        const ChunkPlan chunks(routes_for(contraction, unused).front().fusion, swapped);
        EXPECT_EQ(chunks.lay_out(16).stores.front().front().in_vectors, pitch == 64) << m << " rows, " << pitch;
      }
    }
  }
}

// Weights that are promised constant are loaded before the previous kernel has ended, which a copy of them may not be.
TEST(Planner, TakesNoHeadStartOnWeightsThatItCopies) {
  const auto stages_loaded_early = [](std::int64_t k) {
    const Contraction contraction = lower(dense(DataType::bf16, 16, 4096, k));
    const PlanOptions options{.constant_weights = true};
    const Target target(h100_properties(), options);
    std::vector<Rejection> unused;
    const HopperWay way({{contraction, target.site()}}, {.values = DataType::bf16},
                        routes_for(contraction, unused).front(), true, target, options);
    const auto& kernels = *std::ranges::find(way.kernels(), Tiling{.piece_columns = 16}, &HopperWay::Kernels::tiling);
    LaunchList::Contents plan;
    way.fill_in(plan, kernels, way.schedule(way.samples(16).front(), kernels.tiling, {}));
    return dynamic_cast<const HopperLaunch&>(*plan.launches.front()).setting().a.head_start.loaded;
  };
  EXPECT_GT(stages_loaded_early(4096), 0U);
  EXPECT_EQ(stages_loaded_early(4097), 0U);
}

TEST(Planner, SwapsAndSplitsAThinProblem) {
  for (const GemmProblem& problem : {dense(DataType::bf16, 8, 1024, 16384), dense(DataType::bf16, 1024, 8, 16384)}) {
    const auto chosen = plan_for_h100(problem).plans.front();
    EXPECT_EQ(chosen->describe().tile[1], 16) << chosen->variant();
    EXPECT_GT(chosen->describe().split_k_slices, 1) << chosen->variant();
    EXPECT_EQ(chosen->variant().find("_swapped") != std::string::npos, problem.m < problem.n);
  }
}

// The plans expected here were the fastest on an H100.
TEST(Planner, ChoosesTheTileThatSuitsAnEpilogue) {
  const auto chosen = [](const GemmProblem& problem) { return plan_for_h100(problem).plans.front()->variant(); };
  GemmProblem problem = dense(DataType::bf16, 8192, 4096, 1024);
  EXPECT_EQ(chosen(with_bias_and_gelu(problem)), "hopper_128x192x64_2x1_pingpong");
  problem.epilogue = "acc + residual";
  problem.inputs = {{"residual", DataType::bf16, InputShape::full}};
  EXPECT_EQ(chosen(problem), "hopper_128x256x64_2x1");
}

TEST(Planner, LosesLittleAtCommonSizesWhenItsKernelsServeAnyM) {
  for (GemmProblem problem : {dense(DataType::bf16), blockwise()}) {
    for (const std::int64_t m : {1, 16, 128, 4096, 8192}) {
      problem.m = m;
      const auto time = [&](bool any_m) {
        return plan_for_h100(problem, {.any_m = any_m}).plans.front()->describe().predicted_microseconds;
      };
      EXPECT_LE(time(true), 1.02 * time(false)) << m;
    }
  }
}

TEST(Planner, OffersOnlyTheSplitThatIsAskedFor) {
  for (const SplitK mode : {SplitK::none, SplitK::serial, SplitK::parallel, SplitK::stream}) {
    const Offers offers = plan_for_h100(dense(DataType::f16, 8, 1280, 4096), {.split_k = mode});
    EXPECT_FALSE(offers.plans.empty());
    for (const auto& offered : offers.plans) EXPECT_EQ(offered->describe().split_k, mode) << offered->variant();
  }
  const Offers too_many = plan_for_h100(dense(DataType::f16), {.split_k = SplitK::serial, .split_k_slices = 16});
  EXPECT_TRUE(too_many.plans.empty());
  EXPECT_THAT(too_many.rejections.front().reason, HasSubstr("use the parallel mode"));
}

TEST(Planner, ServesAnEmptyProblemWhateverSplitIsAskedFor) {
  for (const GemmProblem& problem : {dense(DataType::bf16, 0, 64, 64), dense(DataType::bf16, 64, 64, 0)})
    EXPECT_FALSE(plan_for_h100(problem, {.split_k = SplitK::stream}).plans.empty());
}

TEST(Planner, ChoosesOneEngineForEveryMUnderBatchInvariance) {
  GemmProblem problem = dense(DataType::e4m3, 8, 64, 256);
  problem.d.layout = Layout::column_major;
  problem.batch_invariant = true;
  problem.epilogue = "acc";
  for (int i = 0; i < 14; ++i) {
    problem.inputs.push_back({"x" + std::to_string(i), DataType::f32, InputShape::full});
    problem.epilogue += " + " + problem.inputs.back().name;
    GemmProblem odd = problem;
    odd.m = 7;
    EXPECT_EQ(plan_for_h100(odd).plans.front()->describe().engine,
              plan_for_h100(problem).plans.front()->describe().engine);
  }
}

TEST(Planner, KeepsOneOrderOfSummationUnderBatchInvariance) {
  GemmProblem problem = dense(DataType::bf16, 1, 512, 16384);
  problem.batch_invariant = true;
  for (const auto& offered : plan_for_h100(problem).plans) {
    EXPECT_EQ(offered->describe().engine, "hopper");
    EXPECT_EQ(offered->describe().split_k_slices, 1);
  }
}

TEST(Palette, ReplacesAnAllRounderOnceThereIsRoomForSpecialists) {
  const PlanTimes plans = {{{0}, {1.2, 1.2}}, {{1}, {1, 3}}, {{2}, {3, 1}}};
  EXPECT_THAT(choose_palette(plans, {1, 1}, 1), ElementsAre(0));
  EXPECT_THAT(choose_palette(plans, {1, 1}, 2), ElementsAre(1, 2));
  EXPECT_THAT(choose_palette({}, {1, 1}, 2), ElementsAre());
}

TEST(Palette, FavoursTheWeightierProblemButServesAll) {
  PlanTimes plans = {{{0}, {1, 1.1}}, {{1}, {1.1, 1}}};
  EXPECT_THAT(choose_palette(plans, {4, 1}, 1), ElementsAre(0));
  EXPECT_THAT(choose_palette(plans, {1, 4}, 1), ElementsAre(1));
  plans[{1}][0] = INFINITY;
  EXPECT_THAT(choose_palette(plans, {1, 4}, 1), ElementsAre(0));
}

TEST(Palette, CountsEveryKernelOfAPlan) {
  const PlanTimes plans = {{{0}, {2}}, {{1, 2}, {1}}};
  EXPECT_THAT(choose_palette(plans, {1}, 1), ElementsAre(0));
  EXPECT_THAT(choose_palette(plans, {1}, 2), ElementsAre(1, 2));
}

TEST(KernelSource, DependsOnNoSizeOrStride) {
  for (const GemmProblem& problem : {with_bias_and_gelu(dense(DataType::bf16)), blockwise()}) {
    GemmProblem other = problem;
    other.m = 72, other.n = 1024, other.k = 640, other.batch_count = 5;
    Contraction strided = lower(other);
    strided.a.storage.row_stride += 64;
    strided.outputs.front().row_stride += 8;
    EXPECT_EQ(kernel_texts(strided), kernel_texts(lower(problem)));
  }
}

TEST(KernelSource, HoldsNoneOfTheUsersText) {
  GemmProblem problem = dense(DataType::bf16);
  problem.epilogue = "acc * gain  # remark";
  problem.inputs = {{"gain"}};
  for (const std::string& text : kernel_texts(lower(problem)))
    EXPECT_THAT(text, testing::AllOf(Not(HasSubstr("gain")), Not(HasSubstr("remark"))));
}

}  // namespace
}  // namespace stiletto::gpu
