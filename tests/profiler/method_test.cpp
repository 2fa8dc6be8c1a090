// The flags for data, verification, saved workspaces and timing.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profiler/measure.h"
#include "profiler/plan_search.h"
#include "runtime/fail.h"
#include "runtime/host.h"
#include "support/commands.h"
#include "support/errors.h"
#include "support/gpu.h"

namespace stiletto::profiler {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;

GemmProblem problem_in_f32(std::int64_t m, std::int64_t n, std::int64_t k) {
  return {.m = m,
          .n = n,
          .k = k,
          .a = {DataType::f32},
          .b = {DataType::f32, Layout::column_major},
          .c = Operand{DataType::f32},
          .d = {DataType::f32}};
}

Workload workload_for(const Words& words, const GemmProblem& problem, Device device = {}) {
  return {problem, device, parse_command_line(words).workload_options()};
}

// The CPU engine, with `after` done to each result.
OurKernel cpu_kernel(const GemmProblem& problem, const std::function<void(const GemmArguments&)>& after = {}) {
  OurKernel kernel = kernel_of(Operation(problem, {.backend = Backend::cpu}));
  kernel.bind = [after, bind = kernel.bind](const Workload& workload) -> Launch {
    return [after, right = bind(workload), &workload](int copy, Stream stream) {
      right(copy, stream);
      if (after) after(workload.arguments(copy));
    };
  };
  return kernel;
}

struct Measured {
  Row row;
  std::string warnings;
};

Measured measured(const Words& words, const GemmProblem& problem, const OurKernel& kernel) {
  Measured found;
  found.row = measure({{problem}}, std::vector{kernel}, parse_command_line(words), [&](const std::string& warning) {
                found.warnings += warning;
              }).front();
  return found;
}

TEST(Data, ASequenceRunsThroughMemoryAndAnIdentityHasADiagonal) {
  const Workload sequence = workload_for({"--dist=sequential,start:1,delta:2"}, problem_in_f32(2, 2, 3));
  EXPECT_THAT(read_values(sequence.arguments().a.data), ElementsAre(1, 3, 5, 7, 9, 11));
  EXPECT_THAT(read_values(sequence.arguments().b.data), ElementsAre(1, 7, 3, 9, 5, 11));
  const Workload identity = workload_for({"--dist=identity"}, problem_in_f32(2, 2, 3));
  EXPECT_THAT(read_values(identity.arguments().a.data), ElementsAre(1, 0, 0, 0, 1, 0));
  EXPECT_THAT(read_values(identity.arguments().b.data), ElementsAre(1, 0, 0, 1, 0, 0));
}

TEST(Data, ASequenceStaysFinite) {
  GemmProblem problem = problem_in_f32(1, 1, 3);
  problem.a.type = problem.b.type = DataType::f16;
  EXPECT_THAT(read_values(workload_for({"--dist=sequential,delta:-40000"}, problem).arguments().a.data),
              ElementsAre(0, -40000, -65504));
}

TEST(Data, EachMatrixHasItsOwnShareOfZerosAndScalesHaveNone) {
  GemmProblem problem = problem_in_f32(100, 100, 100);
  problem.a = {DataType::e4m3, Layout::row_major, {{{1, 50}}}};
  problem.b.type = DataType::e4m3;
  const auto share = [](const TensorView& view) {
    const std::vector<double> values = read_values(view);
    return 1 - static_cast<double>(std::ranges::count(values, 0)) / static_cast<double>(values.size());
  };
  const Workload sparse = workload_for({"--dist=gaussian,mean:9,stddev:1,pnzA:0.25,pnzC:0"}, problem);
  EXPECT_NEAR(share(sparse.arguments().a.data), 0.25, 0.02);
  EXPECT_EQ(share(sparse.arguments().b.data), 1);
  EXPECT_EQ(share(sparse.arguments().c.value()), 0);
  EXPECT_EQ(share(sparse.arguments().a.scales.value()), 1);
  const Workload unfilled = workload_for({"--initialization-enabled=false", "--dist=gaussian,pnzB:0.5"}, problem);
  EXPECT_EQ(share(unfilled.arguments().b.data), 0);
}

TEST(Data, TheCacheSetsTheNumberOfCopiesUnlessThatIsGiven) {
  const GemmProblem problem = problem_in_f32(16, 16, 16);  // Its inputs take 3 KiB.
  EXPECT_EQ(workload_for({"--llc-capacity=10"}, problem).copy_count(), 11);
  EXPECT_EQ(workload_for({"--llc-capacity=0"}, problem).copy_count(), 1);
  EXPECT_EQ(workload_for({"--llc-capacity=10", "--workspace-count=3"}, problem).copy_count(), 3);
}

TEST(Flags, BadValuesAreNamed) {
  const char* const cases[][2] = {{"--dist=gaussian,pnzA:50", "at most 1"},
                                  {"--dist=identity,pnzA:1", "pnzA"},
                                  {"--epsilon=-1", "negative"},
                                  {"--initialization-provider=cublas", "host"},
                                  {"--verification-providers=devise", "device"},
                                  {"--providers=none", "nothing would run"},
                                  {"--library-algos=1,fast", "best"}};
  for (const auto& [word, text] : cases)
    EXPECT_TRUE(fails_with(Status::invalid_argument, {text}, [&] { parse_command_line({word}); })) << word;
  EXPECT_NO_THROW(parse_command_line({"--providers=cublas", "--providers=cutlass", "--providers=none",
                                      "--report-not-run", "--library-algo-mode=Best", "--library-algos=default,-1,7"}));
}

TEST(Verification, ProvidersChooseWhereFloat64IsComputed) {
  const Device gpu = Device::cuda(1), host = Device::host();
  const std::pair<Words, std::vector<Device>> cases[] = {
      {{}, {gpu}},
      {{"--verification-providers=cublas,cudnn"}, {gpu}},
      {{"--verification-providers=host"}, {host}},
      {{"--verification-providers=host", "--verification-providers=device"}, {gpu, host}},
      {{"--verification-providers=none"}, {}},
      {{"--verification-enabled=false"}, {}},
      {{"--mode=trace"}, {host}}};
  for (const auto& [words, devices] : cases)
    EXPECT_EQ(parse_command_line(words).references_for(gpu), devices) << join(words);
}

TEST(Verification, IfItIsRequiredAnUncheckedKernelHasFailed) {
  const GemmProblem problem = problem_in_f32(3, 4, 5);
  const Row checked = measured({"--verification-required", "--mode=trace"}, problem, cpu_kernel(problem)).row;
  EXPECT_EQ(checked.disposition, Disposition::passed);
  EXPECT_EQ(checked.references.at(0).name, "reference_host");
  const Row unchecked =
      measured({"--verification-required", "--verification-providers=none"}, problem, cpu_kernel(problem)).row;
  EXPECT_EQ(unchecked.disposition, Disposition::failed);
  EXPECT_THAT(unchecked.note, HasSubstr("no reference ran"));
}

TEST(Verification, AToleranceCanTightenTheCheckButNotLoosenIt) {
  const GemmProblem problem = problem_in_f32(30, 40, 500);
  const OurKernel right = cpu_kernel(problem);
  for (const char* mode : {"--mode=trace", "--profiling-enabled=false"}) {
    const Measured exact = measured({"--epsilon=0", mode}, problem, right);
    EXPECT_EQ(exact.row.disposition, Disposition::passed) << exact.row.note;
    EXPECT_EQ(exact.warnings, "");
  }
  const Row rounded = measured({"--epsilon=0", "--dist=uniform,scale:-1", "--mode=trace"}, problem, right).row;
  EXPECT_EQ(rounded.disposition, Disposition::incorrect);
  EXPECT_THAT(rounded.note, HasSubstr("not within --epsilon=0"));
  const Words floored = {"--epsilon=1e-7", "--nonzero-floor=1e6", "--dist=uniform,scale:-1", "--mode=trace"};
  EXPECT_EQ(measured(floored, problem, right).row.disposition, Disposition::passed);

  const auto spoil = [](const GemmArguments& arguments) { *static_cast<float*>(arguments.d.data) += 0.5F; };
  const Measured loose = measured({"--epsilon=100"}, problem, cpu_kernel(problem, spoil));
  EXPECT_EQ(loose.row.disposition, Disposition::incorrect);
  EXPECT_THAT(loose.warnings, HasSubstr("--epsilon=100 is looser"));
}

TEST(Verification, ATraceLaunchesOnce) {
  const GemmProblem problem = problem_in_f32(3, 4, 5);
  int launches = 0;
  const Row row = measured({"--mode=trace"}, problem, cpu_kernel(problem, [&](const auto&) { ++launches; })).row;
  EXPECT_EQ(launches, 1);
  EXPECT_EQ(row.disposition, Disposition::passed);
}

TEST(Memory, WhatTheHostHasButCannotSpareIsRefusedUntouched) {
  const std::int64_t elements = static_cast<std::int64_t>(host_memory_bytes() - (64 << 20)) / 4;
  const GemmProblem problem = {
      .m = elements / 65536, .n = 65536, .k = 1, .a = {DataType::bf16}, .b = {DataType::bf16}, .d = {DataType::f32}};
  const Row row = measured({}, problem, cpu_kernel(problem)).row;
  EXPECT_EQ(row.disposition, Disposition::out_of_memory);
  EXPECT_THAT(row.note, HasSubstr("MiB are free"));
}

TEST(Steps, AFaultInTimingCostsOnlyTheRowOfTheKernelAtWork) {
  const GemmProblem problem = problem_in_f32(3, 4, 5);
  std::optional<std::size_t> at_work;
  const auto frail = [&, launches = 0](const GemmArguments&) mutable {
    EXPECT_EQ(at_work, 1);
    if (++launches > 1) fail(Status::device_failed, "it broke");
  };
  const auto rows =
      measure({{problem}}, std::vector{cpu_kernel(problem), cpu_kernel(problem, frail), cpu_kernel(problem)},
              parse_command_line({"--profiling-iterations=1"}), {}, [&](auto position) { at_work = position; });
  EXPECT_TRUE(rows[0].timing && rows[2].timing);
  EXPECT_EQ(rows[1].note, "it broke");
}

TEST(Rounds, OnlyALoneContenderStopsEarlyAndNotIfRoundsAreGiven) {
  const Launch idle = [](int, Stream) {};
  const TimingOptions lax = {
      .settled_spread = std::numeric_limits<double>::infinity(), .launches = 1000, .host_seconds = 1e9};
  EXPECT_EQ(time_contenders(Device::host(), std::vector{idle}, 1, lax).front().rounds, 3);
  EXPECT_EQ(time_contenders(Device::host(), std::vector{idle, idle}, 1, lax).front().rounds, 9);
  EXPECT_EQ(parse_command_line({"--rounds=9"}).timing().settled_spread, 0);
}

TEST(Search, KeepsOnePlanOfTheSizeThatDoesMostFlops) {
  const Options options = parse_command_line({"--operation=gemm", "--backend=cpu", "--A=f32", "--shapes=0x8x8",
                                              "--rounds=1", "--enable-kernel-performance-search"});
  PlannedProblem planned = plan_problem(options, options.sweeps().front(), 0, nullptr);
  const std::int64_t cubes[] = {24, 1 << 24};  // The given size does no flops, and the last fits in no memory.
  keep_fastest(planned, options, cubes);
  EXPECT_EQ(planned.kernels.size(), 1);
  EXPECT_EQ(planned.problem.problem().k, 24);
  EXPECT_EQ(planned.result.flops, 2 * 24 * 24 * 25);

  EXPECT_EQ(cubes_to_search(operation_named("gemm"), options).back(), 8192);
  EXPECT_EQ(cubes_to_search(operation_named("block_scaled_gemm"), options).back(), 10240);
  EXPECT_TRUE(cubes_to_search(operation_named("grouped_gemm"), options).empty());
}

// Runs in a folder of its own.
class SavedWorkspace : public CommandTest {
 protected:
  void SetUp() override { std::filesystem::current_path(path("")); }
  void TearDown() override { std::filesystem::current_path(before_); }

  // The text files of a run, by what follows the kernel's name.
  std::map<std::string, std::string> files_of(const std::string& operation, const std::string& flags) {
    const std::string kernel =
        rows_of(operation, "--save-workspace=always --mode=trace " + flags).at(0).at("Operation");
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(".")) {
      const std::string name = entry.path().filename();
      if (name.starts_with(kernel) && name.ends_with(".mat")) files[name.substr(kernel.size())] = read_file(name);
    }
    return files;
  }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
};

TEST_F(SavedWorkspace, HoldsLogicalRowsAndKeepsEveryProblem) {
  auto files =
      files_of("gemm", "--backend=cpu --A=f16:column --shapes=2x1x3,1x1x1 --dist=sequential,start:0.5,delta:1");
  EXPECT_EQ(files["_cutlass_A.mat"], "0.5, 2.5, 4.5,\n1.5, 3.5, 5.5\n");
  EXPECT_EQ(files["_cutlass_D.mat"], "15.25,\n19.75\n");
  EXPECT_EQ(files["_cutlass_Reference.mat"], files["_cutlass_D.mat"]);
  EXPECT_EQ(files["_problem_2_cutlass_A.mat"], "0.5\n");
}

TEST_F(SavedWorkspace, HasAnImageChannelsLastWithBlankLines) {
  auto files = files_of("conv2d",
                        "--backend=cpu --conv_kind=fprop --Activation=f32:nchw --h=2 --w=2 --c=2 --k=1 "
                        "--dist=sequential,start:0,delta:1");
  EXPECT_EQ(files["_cutlass_A.mat"], "0, 4,\n1, 5,\n\n2, 6,\n3, 7\n");
}

TEST_F(SavedWorkspace, NamesEachOperationsTensors) {
  const char* const cases[][3] = {
      {"blockwise_gemm", "--shapes=2x2x2 --beta=1", "A B C D Reference SFA SFB"},
      {"spgemm", "--A=f16 --shapes=2x2x8", "A B D E Reference"},
      {"rank_k", "--A=f32 --n=2 --k=2", "A D Reference"},
      {"grouped_gemm", "--A=f32 --problem-sizes=[1x1x1]", "A_0 B_0 D_0 Reference_0"},
      {"grouped_gemm", "--A=f16 --problem-sizes=[1x1x1][2x2x2]", "A_0 A_1 B_0 B_1 D_0 D_1 Reference_0 Reference_1"}};
  for (const auto& [operation, flags, names] : cases) {
    Strings found;
    for (const auto& [name, text] : files_of(operation, std::string("--backend=cpu ") + flags))
      found.push_back(name.substr(9, name.size() - 13));
    EXPECT_THAT(found, ElementsAreArray(pieces(names, ' '))) << operation;
  }
}

TEST_F(SavedWorkspace, OfAWrongResultIsNamedForItsReference) {
  const GemmProblem problem = problem_in_f32(1, 1, 1);
  const OurKernel wrong = cpu_kernel(problem, [](const GemmArguments& call) { *static_cast<float*>(call.d.data) = 7; });
  const Row row = measured({"--save-workspace=incorrect"}, problem, wrong).row;
  const std::string name = wrong.name + "_cutlass_verified_by_host_D.mat";
  EXPECT_THAT(row.saved_files, testing::Contains(name));
  EXPECT_EQ(read_file(name), "7\n");
}

TEST(MeasureOnGpu, TheHostFillsTheSameBits) {
  SKIP_WITHOUT_GPU();
  const GemmProblem problem = problem_in_f32(33, 44, 55);
  const Workload here = workload_for({"--workspace-count=2"}, problem, Device::cuda(0));
  const Workload there =
      workload_for({"--workspace-count=2", "--initialization-provider=host"}, problem, Device::cuda(0));
  EXPECT_EQ(read_values(here.arguments(1).b.data), read_values(there.arguments(1).b.data));
}

TEST(MeasureOnGpu, BothReferencesJudgeAndLaunchesNeedNoGraph) {
  SKIP_WITHOUT_GPU();
  const GemmProblem problem = {.m = 256,
                               .n = 256,
                               .k = 256,
                               .a = {DataType::bf16},
                               .b = {DataType::bf16, Layout::column_major},
                               .d = {DataType::bf16}};
  const OurKernel kernel = kernel_of(Operation(problem, {.backend = Backend::cuda}));
  const Row row =
      measured({"--verification-providers=device,host", "--epsilon=0", "--use-cuda-graphs=false"}, problem, kernel).row;
  ASSERT_EQ(row.disposition, Disposition::passed) << row.note;
  EXPECT_EQ(row.references.at(0).name, "reference_device");
  EXPECT_EQ(row.references.at(1).name, "reference_host");
  EXPECT_GT(row.timing.value().median, 0);
  EXPECT_EQ(measured({"--mode=trace"}, problem, kernel).row.references.at(0).disposition, Disposition::passed);
}

}  // namespace
}  // namespace stiletto::profiler
