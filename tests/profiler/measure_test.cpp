#include "profiler/measure.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <tuple>

#include "profiler/counts.h"
#include "profiler/input_flag.h"
#include "profiler/sweeps/tally.h"
#include "runtime/fail.h"
#include "stiletto/files.h"
#include "support/scratch.h"

namespace stiletto::profiler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const GemmProblem plain = {.m = 5, .n = 6, .k = 7, .a = {DataType::bf16}, .b = {DataType::bf16}, .d = {DataType::f32}};

OurKernel right_kernel(const GemmProblem& problem = plain) {
  return kernel_of(Operation(problem, {.backend = Backend::cpu}));
}

// Does `work` in place of a launch; `right` is the launch that it replaces.
OurKernel kernel_that(const std::function<void(const Launch& right, const GemmArguments&)>& work,
                      const GemmProblem& problem = plain) {
  OurKernel kernel = right_kernel(problem);
  kernel.bind = [work, bind = kernel.bind](const Workload& workload) -> Launch {
    return [work, right = bind(workload), &workload](int copy, Stream) { work(right, workload.arguments(copy)); };
  };
  return kernel;
}

std::vector<Row> rows_of(const std::vector<OurKernel>& kernels, const GemmProblem& problem = plain,
                         const peers::Peer* peer = nullptr) {
  Options options = parse_command_line({"--profiling-iterations=1"});
  if (peer != nullptr) options.peers = {peer};
  return measure({{problem}}, kernels, options, [](const std::string& warning) { ADD_FAILURE() << warning; });
}

Outcome outcome_of(const std::vector<Row>& rows) {
  Tally tally;
  tally.count({.result = ProblemResult{.rows = rows}});
  return tally.conclude({});
}

TEST(Measure, AKernelThatWritesNothingCannotLiveOnAnEarlierResult) {
  const auto rows = rows_of({right_kernel(), kernel_that([](const Launch&, const GemmArguments&) {})});
  EXPECT_EQ(rows[0].disposition, Disposition::passed);
  EXPECT_TRUE(rows[0].timing);
  EXPECT_EQ(rows[1].disposition, Disposition::incorrect);
  EXPECT_FALSE(rows[1].timing);
  EXPECT_EQ(outcome_of(rows), Outcome::failure);
}

TEST(Measure, AWrongOutputIsNamedAndSavedBesideWhatWasExpected) {
  GemmProblem problem = plain;
  problem.epilogue = "acc, sum(acc, axis=-1), mask(acc > 0)";
  const OurKernel forgetful = kernel_that(
      [&](const Launch&, const GemmArguments& arguments) {
        const Tensor elsewhere(DataType::f32, {5});
        GemmArguments diverted = arguments;
        diverted.extra_outputs[0] = elsewhere;
        Operation(problem, {.backend = Backend::cpu}).run(diverted);
      },
      problem);
  const ScratchFolder scratch;
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(scratch.path());
  const auto rows = measure({{problem}}, std::vector{right_kernel(problem), forgetful, forgetful},
                            parse_command_line({"--profiling-enabled=false", "--save-workspace=incorrect"}), {});
  std::filesystem::current_path(before);

  EXPECT_EQ(rows[0].saved_to, "");
  EXPECT_THAT(rows[1].note, HasSubstr("output 1 (f32): 5 of 5 elements are wrong"));
  EXPECT_NE(rows[1].saved_to, rows[2].saved_to);
  const auto saved = [&](const std::string& name, std::optional<DataType> type = {}) {
    return read_values(read_tensor((scratch.path() / rows[1].saved_to / (name + ".npy")).string(), {type}));
  };
  EXPECT_EQ(saved("A", DataType::bf16), read_values(Workload(problem, Device::host()).arguments().a.data));
  EXPECT_THAT(saved("D1"), testing::Each(testing::IsNan()));
  const std::vector<double> d = saved("D");
  EXPECT_NEAR(saved("Reference_D1").at(4), std::accumulate(d.end() - 6, d.end(), 0.0), 1e-4);
  EXPECT_EQ(saved("D2"), saved("Reference_D2"));
}

TEST(InputFlag, SizesFollowTheProblem) {
  using enum InputShape;
  const std::tuple<const char*, InputShape, int, int> cases[] = {
      {"[]", scalar, 0, 0},      {"[n]", per_column, 0, 0}, {"[1, n/2]", per_column, 0, 150},
      {"[m,1]", per_row, 0, 0},  {"[m,2n]", full, 0, 600},  {"[m,3*n/4]", full, 0, 225},
      {"[m,n/128]", full, 0, 3}, {"[m,64]", full, 0, 64},   {"[512,64]", table, 512, 64},
      {"[2m,n]", table, 14, 0}};
  for (const auto& [text, shape, rows, columns] : cases)
    EXPECT_EQ(parse_input_flag(std::string("x=bf16") + text, 7, 300),
              (EpilogueInput{"x", DataType::bf16, shape, Layout::row_major, rows, columns}))
        << text;
  EXPECT_EQ(parse_input_flag("p=value", 7, 300), EpilogueInput{"p"});
  for (const char* text : {"x", "=f32[]", "x=f32", "x=f32[n", "x=f32[0]", "x=f32[n/0]", "x=f32[-n]", "x=f32[n+1]",
                           "x=f32[m,]", "x=f32[2,m,n]", "x=f32[9223372036854775807n]", "x=f33[n]"})
    EXPECT_THROW(parse_input_flag(text, 7, 300), Error) << text;
}

TEST(Measure, WholeNumbersExposeAnErrorThatPassesForRounding) {
  const auto rows = rows_of({kernel_that([](const Launch& right, const GemmArguments& arguments) {
    right(0, nullptr);
    float& first = *static_cast<float*>(arguments.d.data);
    first = std::nextafter(first, 100.0F);
  })});
  EXPECT_EQ(rows[0].disposition, Disposition::incorrect);
  EXPECT_THAT(rows[0].note, HasSubstr("on whole numbers"));
}

TEST(Measure, AKernelThatFailsCostsOnlyItsOwnRow) {
  const auto broken = kernel_that([](const Launch&, const GemmArguments&) { fail(Status::device_failed, "it broke"); });
  const auto rows = rows_of({broken, right_kernel()});
  EXPECT_EQ(rows[0].disposition, Disposition::failed);
  EXPECT_EQ(rows[0].note, "it broke");
  EXPECT_TRUE(rows[1].timing);
  EXPECT_EQ(outcome_of(rows), Outcome::failure);
}

TEST(Measure, APeerThatCannotFuseRunsTheBareGemmAndSaysSo) {
  const peers::Peer peer = {"bare", "Bare", [](const GemmProblem& problem, std::span<const GemmArguments> copies, int) {
                              if (!problem.epilogue.empty()) fail(Status::not_supported, "no epilogues");
                              const auto launch = [copies, operation = Operation(problem, {.backend = Backend::cpu})](
                                                      int copy, Stream) { operation.run(copies[copy]); };
                              return peers::PeerGemm{problem, {{"first", launch}}};
                            }};
  GemmProblem problem = plain;
  problem.epilogue = "gate, up = halves(acc); return e4m3(gate * up), amax(up)";  // It has no room for the bare result.
  const auto rows = rows_of({right_kernel(problem)}, problem, &peer);
  EXPECT_EQ(rows[1].kernel, "first_without_epilogue");
  EXPECT_EQ(rows[1].note, "Bare ran the bare GEMM, without the epilogue: no epilogues");
  EXPECT_EQ(rows[0].speedup, rows[1].timing.value().median / rows[0].timing.value().median);
}

TEST(Measure, AWrongPeerGetsNoSpeedAndIsNotOurFailure) {
  const peers::Peer peer = {"idle", "Idle", [](const GemmProblem& problem, std::span<const GemmArguments>, int) {
                              return peers::PeerGemm{problem, {{"nothing", [](int, Stream) {}}}};
                            }};
  const auto rows = rows_of({right_kernel()}, plain, &peer);
  EXPECT_EQ(rows[1].disposition, Disposition::incorrect);
  EXPECT_FALSE(rows[1].timing || rows[0].speedup);
  EXPECT_EQ(outcome_of(rows), Outcome::success);
}

TEST(Measure, APeersNextCandidateTakesThePlaceOfAWrongOne) {
  const peers::Peer peer = {
      "hasty", "Hasty", [](const GemmProblem& problem, std::span<const GemmArguments> copies, int) {
        const auto right = [copies](int, Stream) { Operation(plain, {.backend = Backend::cpu}).run(copies.front()); };
        return peers::PeerGemm{problem, {{"nothing", [](int, Stream) {}}, {"right", right}}};
      }};
  Options options = parse_command_line({"--profiling-enabled=false"});
  options.peers = {&peer};
  const Row row = measure({{plain}}, std::vector{right_kernel()}, options, {}).at(1);
  EXPECT_EQ(row.kernel, "right");
  EXPECT_EQ(row.disposition, Disposition::passed);
  EXPECT_EQ(row.note, "Hasty's first choice gave a wrong result");
}

TEST(Measure, APeerThatFailsWhileBeingTimedDoesNotTakeUsWithIt) {
  const peers::Peer peer = {"frail", "Frail",
                            [](const GemmProblem& problem, std::span<const GemmArguments> copies, int) {
                              const auto launch = [copies, calls = 0](int, Stream) mutable {
                                if (++calls > 1) fail(Status::device_failed, "it broke");
                                Operation(plain, {.backend = Backend::cpu}).run(copies.front());
                              };
                              return peers::PeerGemm{problem, {{"once", launch}}};
                            }};
  const auto rows = rows_of({right_kernel()}, plain, &peer);
  EXPECT_TRUE(rows[0].timing);
  EXPECT_EQ(rows[1].disposition, Disposition::failed);
  EXPECT_EQ(outcome_of(rows), Outcome::success);
}

TEST(Limit, IsTheLongerOfReadingAndMultiplyingOnAnH100Only) {
  GemmProblem problem = {.m = 8192, .n = 8192, .k = 8192, .a = plain.a, .b = plain.b, .d = plain.d};
  EXPECT_NEAR(limit_seconds({{problem}}, h100_properties()).value_or(0), 1171e-6, 1e-6);
  problem.m = 1;
  EXPECT_NEAR(limit_seconds({{problem}}, h100_properties()).value_or(0), 43.8e-6, 0.1e-6);
  EXPECT_FALSE(limit_seconds({{problem}}, {.name = "NVIDIA H200", .sm_count = 132}));
}

TEST(Limit, FollowsTheTypesAndTheStructure) {
  const auto microseconds = [](const Words& words) {
    const Options options = parse_command_line(words);
    Settings settings = options.sweeps().front()[0];
    return 1e6 * limit_seconds(options.describe(*options.operation, settings), h100_properties()).value_or(0);
  };
  const std::pair<Words, double> over_dense_bf16[] = {
      {{"--operation=gemm", "--A=tf32"}, 2},
      {{"--operation=gemm", "--math=three_tf32"}, 6},
      {{"--operation=gemm", "--A=cf64"}, 4 * 939.0 / 67},
      {{"--operation=gemm", "--A=s8"}, 939.0 / 1833},
      {{"--operation=gemm", "--group_size=128"}, 1},
      {{"--operation=spgemm"}, 0.5},
      {{"--operation=rank_k"}, 0.5},
      {{"--operation=grouped_gemm", "--grouping=row_ends", "--size_distribution=zipf"}, 8}};
  for (auto [words, ratio] : over_dense_bf16) {
    words.insert(words.end(), {"--m=8192", "--n=8192", "--k=8192"});
    EXPECT_NEAR(microseconds(words) / (1171 * ratio), 1, 1e-3) << words[0] << words[1];
  }
  // A first layer reads each pixel once, and not once for each of its windows.
  EXPECT_NEAR(microseconds({"--operation=conv2d", "--n=128", "--h=224", "--w=224", "--c=3", "--k=8"}), 13.4, 0.1);
  // Half a byte for each weight and two for each scale; and nothing for an expert without rows.
  EXPECT_NEAR(microseconds({"--operation=gemm", "--group_size=128", "--shapes=1x8192x8192"}), 12.2, 0.05);
  EXPECT_NEAR(
      microseconds({"--operation=grouped_gemm", "--grouping=row_ends", "--problem-sizes=[1x8192x8192][0x8192x8192]"}),
      43.8, 0.1);
}

TEST(Measure, AKernelThatWritesTheOtherTriangleIsWrong) {
  GemmProblem problem = plain;
  problem.m = problem.n;
  const Operation whole(problem, {.backend = Backend::cpu});
  problem.d.form = {Structure::symmetric};
  const auto rows = rows_of(
      {kernel_that([&](const Launch&, const GemmArguments& arguments) { whole.run(arguments); }, problem)}, problem);
  EXPECT_THAT(rows[0].note, HasSubstr("is not to be written"));
}

TEST(Measure, EveryProductOfAListIsVerified) {
  const Case list = {.products = {plain, plain, plain}, .planning = {.backend = Backend::cpu}};
  const OurKernel lazy = right_kernel();  // It runs only the first.
  const auto rows =
      measure(list, std::vector{kernel_of_list(list), lazy}, parse_command_line({"--profiling-enabled=false"}), {});
  EXPECT_EQ(rows[0].disposition, Disposition::passed);
  EXPECT_THAT(rows[1].note, HasSubstr("product 1: "));
}

TEST(Timing, ContendersTakeTurnsAndRotateThroughTheCopies) {
  std::vector<int> calls;
  const Launch contenders[] = {[&](int copy, Stream) { calls.push_back(copy); },
                               [&](int copy, Stream) { calls.push_back(10 + copy); }};
  const auto timings =
      time_contenders(Device::host(), contenders, 2, {.rounds = 2, .launches = 3, .host_seconds = 1e9});
  EXPECT_THAT(calls, ElementsAre(0, 1, 0, 10, 11, 10, 0, 1, 0, 10, 11, 10));
  EXPECT_EQ(timings[1].rounds, 2);
}

TEST(Timing, AWarmUpLeadsUpToTheFirstCopy) {
  std::vector<int> calls;
  const Launch contenders[] = {[&](int copy, Stream) { calls.push_back(copy); }};
  time_contenders(Device::host(), contenders, 5, {.rounds = 1, .launches = 2, .warmup_launches = 2});
  EXPECT_THAT(calls, ElementsAre(3, 4, 0, 1));
}

TEST(Timing, TheHostRunsALaunchThatOutlastsItsBudgetOnce) {
  int calls = 0;
  const Launch contenders[] = {[&](int, Stream) { ++calls; }};
  EXPECT_EQ(time_contenders(Device::host(), contenders, 1, {.host_seconds = 0}).front().rounds, 1);
  EXPECT_EQ(calls, 1);
}

TEST(Workload, AnIndexNamesRowsOfItsShortestTable) {
  GemmProblem problem = plain;
  problem.m = 200;
  problem.epilogue = "acc + many[at] + few[at]";
  for (const char* flag : {"many=f32[50,n]", "few=f32[3,n]", "at=s32[m,1]"})
    problem.inputs.push_back(parse_input_flag(flag, problem.m, problem.n));
  const Workload workload(problem, Device::host());
  const std::vector<double> rows = read_values(std::get<TensorView>(workload.arguments().inputs.at("at")));
  EXPECT_EQ(std::ranges::min(rows), 0);
  EXPECT_EQ(std::ranges::max(rows), 2);
}

TEST(Workload, CopiesAreEqualAlignedAndApartAndScalesStayPositive) {
  GemmProblem problem = plain;
  problem.a.scales = {.block = {2, 3}};
  const Workload workload(problem, Device::host(), {.values = Distribution::uniform(-2, -1), .copy_count = 5});
  const OperandView& first = workload.arguments(0).a;
  EXPECT_EQ(first.scales->shape, (Extents{1, 3, 3}));
  EXPECT_GT(std::ranges::min(read_values(*first.scales)), 0);
  for (int copy = 1; copy < 5; ++copy) {
    const OperandView& other = workload.arguments(copy).a;
    EXPECT_GT(other.data.data, workload.arguments(copy - 1).d.data);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(other.scales->data) % 256, 0);
    EXPECT_EQ(read_values(other.data), read_values(first.data));
    EXPECT_EQ(read_values(*other.scales), read_values(*first.scales));
  }
}

}  // namespace
}  // namespace stiletto::profiler
