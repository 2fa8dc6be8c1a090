#include "library/tuning.h"

#include <gmock/gmock.h>

#include <thread>

#include "library/backend.h"
#include "library/tuning_record.h"
#include "runtime/files.h"
#include "stiletto/operation.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

using enum DataType;

const GemmProblem linear = {.m = 16, .n = 512, .k = 1024, .a = {bf16}, .b = {bf16, Layout::column_major}, .d = {bf16}};

class Tuning : public testing::Test {
 protected:
  std::string first_variant(const GemmProblem& problem, const PlanOptions& options = {}) const {
    Offers offers = offers_on(h100_properties(), lower(problem), options);
    prefer_tuned(offers, problem, options, h100);
    return offers.plans.front()->variant();
  }
  void store(const GemmProblem& problem, const std::string& variant) const {
    add_to_tuning_record({h100, {{tuning_key(problem, {}), {variant, 1}}}}, Keep::newer);
  }

  const std::string h100 = tuning_device(h100_properties());
  const std::string worst = offers_on(h100_properties(), lower(linear), {}).plans.back()->variant();
  const ScratchFolder folder;
  const ScopedVariable variable{"STILETTO_TUNING", (folder.path() / "new").c_str()};
};

TEST(TuningFolder, IsOffInTestsAndOtherwiseFollowsXdg) {
  EXPECT_EQ(tuning_folder(), "");
  const ScopedVariable unset("STILETTO_TUNING", nullptr), home("HOME", "/home/me"), relative("XDG_DATA_HOME", "data");
  EXPECT_EQ(tuning_folder(), "/home/me/.local/share/stiletto");
  const ScopedVariable data("XDG_DATA_HOME", "/data");
  EXPECT_EQ(tuning_record_path("../A b"), "/data/stiletto/-a-b.tuning");
}

TEST_F(Tuning, ARecordServesItsOwnProblemAndOptionsOnly) {
  GemmProblem taller = linear, invariant = linear, vanished = linear;
  taller.m = 17;
  invariant.batch_invariant = true;
  vanished.m = 18;
  store(linear, worst);
  store(vanished, "no_such_plan");
  EXPECT_EQ(first_variant(linear), worst);
  EXPECT_NE(first_variant(linear, {.tuned = false}), worst);
  EXPECT_NE(first_variant(linear, {.constant_weights = true}), worst);
  for (const GemmProblem& other : {taller, invariant, vanished})
    EXPECT_EQ(first_variant(other), first_variant(other, {.tuned = false}));
}

TEST_F(Tuning, OperationsAndManifestsFollowTheRecordOnTheGpu) {
  SKIP_WITHOUT_HOPPER();
  add_to_tuning_record({tuning_device(Device::cuda()), {{tuning_key(linear, {}), {worst, 1}}}}, Keep::newer);
  EXPECT_THAT(Operation(linear).name(), testing::EndsWith(worst));
  EXPECT_EQ(Manifest(linear).operations().front().name(), Operation(linear).name());
  EXPECT_NE(Operation(linear, {.tuned = false}).name(), Operation(linear).name());
}

TEST(TuningKey, IsOneLineAndIgnoresSpacingAndTheOrderOfInputs) {
  GemmProblem first = linear, second = linear;
  first.epilogue = "x = acc + u\n\tx * v";
  first.inputs = {{"u", bf16, InputShape::per_column}, {"v", f32, InputShape::per_row}};
  second.epilogue = "x=acc+u; x*v";
  second.inputs = {first.inputs[1], first.inputs[0]};
  EXPECT_EQ(tuning_key(first, {}), tuning_key(second, {}));
  second.inputs[0].shape = InputShape::full;
  EXPECT_NE(tuning_key(first, {}), tuning_key(second, {}));
}

TEST(TuningKey, FollowsTheOutputsAsTheyAreAndNotAsTheyWereDeclared) {
  GemmProblem first = linear;
  first.epilogue = "f16(acc), relu(acc)";
  GemmProblem second = first;
  second.d.type = f16;
  second.extra_outputs = {{first.d.type}};
  EXPECT_EQ(tuning_key(first, {}), tuning_key(second, {.any_m = true}));
  second.extra_outputs[0].layout = Layout::column_major;
  EXPECT_NE(tuning_key(first, {}), tuning_key(second, {}));
}

TEST_F(Tuning, WritersAtTheSameTimeLoseNothingAndTheFasterPlanStays) {
  std::vector<std::jthread> writers(8);
  for (int index = 0; index < 8; ++index)
    writers[index] = std::jthread([&, index] {
      const TunedPlan plan = {std::to_string(index), 1.5 + index};
      add_to_tuning_record({h100, {{plan.variant, plan}, {"shared", plan}}}, Keep::faster);
    });
  writers.clear();
  EXPECT_EQ(stored_tuning_record(h100).plans.size(), 9);
  EXPECT_EQ(stored_tuning_record(h100).plans.at("shared"), (TunedPlan{"0", 1.5}));
  add_to_tuning_record({h100, {{"shared", {"slower", 99}}}}, Keep::newer);
  EXPECT_EQ(stored_tuning_record(h100).plans.at("shared").variant, "slower");
}

TEST_F(Tuning, ARecordThatCannotBeReadIsReportedAndLeftUntouched) {
  store(linear, worst);
  const std::string path = tuning_record_path(h100), good = read_file(path);
  const std::pair<std::string, std::string_view> cases[] = {{"", "not a tuning record"},
                                                            {"stiletto tuning record 2\n{}", "has version 2"},
                                                            {"stiletto tuning record 1\nCPU\n", "is for CPU"},
                                                            {good.substr(0, good.size() - 1), "line 3"},
                                                            {good + "nan\tplan\tkey\n", "line 4"},
                                                            {good + "1x\tplan\tkey\n", "line 4"},
                                                            {good + "1\tplan\n", "line 4"}};
  for (const auto& [contents, phrase] : cases) {
    write_file_atomically(path, contents);
    EXPECT_TRUE(fails_with(Status::invalid_argument, {path, phrase}, [&] { store(linear, "other"); }));
    EXPECT_EQ(read_file(path), contents);
  }
  testing::internal::CaptureStderr();
  EXPECT_NE(first_variant(linear), worst);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr(path));
}

TEST(PlanOptions, ThatContradictThemselvesOrTheProblemAreRefused) {
  GemmProblem invariant = linear;
  invariant.batch_invariant = true;
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"split_k_slices is -1"},
                         [] { Operation(linear, {.split_k_slices = -1}); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"batch_invariant", "serial"},
                         [&] { Manifest(invariant, {.split_k = SplitK::serial}); }));
  EXPECT_EQ(checked({.split_k = SplitK::serial, .split_k_slices = 1}, invariant), PlanOptions{.split_k = SplitK::none});
}

}  // namespace
}  // namespace stiletto
