// Runs whose kernels crash or hang. The planner is the seam: it adds such kernels beside the real one.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <mutex>
#include <set>
#include <thread>

#include "profiler/sweeps/compile_ahead.h"
#include "profiler/sweeps/coordinator.h"
#include "profiler/sweeps/ranks.h"
#include "profiler/sweeps/serialisation.h"
#include "profiler/sweeps/watch.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "support/commands.h"

namespace stiletto::profiler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

[[noreturn]] void crash_without_a_dump() {
  const rlimit none = {};
  setrlimit(RLIMIT_CORE, &none);
  std::abort();
}

// A copy of the first kernel, which also does `mischief` from one of its launches on.
void add_kernel(PlannedProblem& planned, const std::string& name, const std::function<void(Stream)>& mischief,
                int good_launches = 0) {
  OurKernel kernel = planned.kernels.front();
  kernel.name = name;
  kernel.bind = [=, bind = kernel.bind](const Workload& workload) -> Launch {
    return [=, launch = bind(workload), count = 0](int copy, Stream stream) mutable {
      if (count++ >= good_launches) mischief(stream);
      launch(copy, stream);
    };
  };
  planned.kernels.push_back(kernel);
}

class Faults : public CommandTest {
 protected:
  // Runs three problems, of which `spoil` may change the second.
  Outcome run_spoiled(const std::string& flags, const std::function<void(PlannedProblem&)>& spoil) {
    const Strings words = pieces(
        "--operation=gemm --A=f32 --m=8,16,24 --n=16 --k=16 --profiling-iterations=3 "
        "--verbose=false --output=" +
            path("out") + " " + flags,
        ' ');
    const Options options = parse_command_line({words.begin(), words.end()});
    Job job = {options};
    job.plan = [&, plan = job.plan](const Options& seated, const Sweep& sweep, std::int64_t index, Tuner* tuner) {
      PlannedProblem planned = plan(seated, sweep, index, tuner);
      if (index == 1) spoil(planned);
      return planned;
    };
    testing::internal::CaptureStderr();
    const Outcome outcome = run_job(job);
    complaints = testing::internal::GetCapturedStderr();
    return outcome;
  }

  // "2 failed" for each row. One that passed must have a time.
  Strings verdicts() const {
    Strings found;
    for (const CsvRow& row : csv_rows("out.gemm.csv"))
      found.push_back(row.at("Problem") + " " + row.at("Disposition") +
                      (row.at("Disposition") == "passed" && row.at("GFLOPs").empty() ? " untimed" : ""));
    return found;
  }

  std::string complaints;
};

TEST_F(Faults, AKernelThatCrashesOrHangsCostsItsOwnRow) {
  const Outcome outcome = run_spoiled("--backend=cpu --time-limit=2", [](PlannedProblem& planned) {
    add_kernel(planned, "crashes_when_timed", [](Stream) { crash_without_a_dump(); }, 2);
    add_kernel(planned, "sound", [](Stream) {});
    add_kernel(planned, "hangs", [](Stream) { std::this_thread::sleep_for(std::chrono::hours(1)); });
    add_kernel(planned, "crashes", [](Stream) { crash_without_a_dump(); });
  });
  EXPECT_EQ(outcome, Outcome::failure);
  EXPECT_THAT(verdicts(),
              ElementsAre("1 passed", "2 passed", "2 failed", "2 passed", "2 failed", "2 failed", "3 passed"));
  EXPECT_THAT(complaints, HasSubstr("gemm problem 2, crashes: its process was killed by signal 6"));
  EXPECT_THAT(complaints, HasSubstr("gemm problem 2, crashes_when_timed: its process was killed by signal 6"));
  EXPECT_THAT(complaints, HasSubstr("gemm problem 2, hangs: it did not end within 2 seconds"));
  EXPECT_THAT(complaints, HasSubstr("--kernels=hangs"));
}

TEST_F(Faults, WhatNoKernelIsToBlameForIsTriedAgain) {
  const Outcome outcome = run_spoiled("--backend=cpu", [&](PlannedProblem&) {
    if (std::filesystem::create_directory(path("crashed"))) crash_without_a_dump();
  });
  EXPECT_EQ(outcome, Outcome::success);
  EXPECT_THAT(verdicts(), ElementsAre("1 passed", "2 passed", "3 passed"));
  EXPECT_THAT(complaints, HasSubstr("gemm problem 2 was begun again"));
}

TEST_F(Faults, AProblemThatCannotBePlannedCostsOnlyItself) {
  EXPECT_EQ(run_spoiled("--backend=cpu", [](PlannedProblem&) { crash_without_a_dump(); }), Outcome::failure);
  EXPECT_THAT(verdicts(), ElementsAre("1 passed", "3 passed"));
  EXPECT_THAT(complaints, HasSubstr("gemm problem 2: its process was killed by signal 6"));
}

TEST_F(Faults, AKernelWithTooLittleMemoryCostsItsOwnRow) {
  const auto spoil = [](PlannedProblem& planned) {
    add_kernel(planned, "greedy", [](Stream) { throw std::bad_alloc(); });
  };
  EXPECT_EQ(run_spoiled("--backend=cpu", spoil), Outcome::failure);
  EXPECT_THAT(verdicts(), ElementsAre("1 passed", "2 passed", "2 failed", "3 passed"));
  EXPECT_THAT(complaints, HasSubstr("greedy: out of memory"));
}

TEST_F(Faults, InProcessStartsNoWorker) {
  int planned_here = 0;
  EXPECT_EQ(run_spoiled("--backend=cpu --in-process", [&](PlannedProblem&) { ++planned_here; }), Outcome::success);
  EXPECT_EQ(planned_here, 1);
  EXPECT_THAT(verdicts(), ElementsAre("1 passed", "2 passed", "3 passed"));
}

std::function<void(Stream)> on_the_gpu(const std::string& statement) {
  return [=](Stream stream) {
    const KernelSource source = {"mischief", "extern \"C\" __global__ void mischief(int* null) {" + statement + "}",
                                 gpu_properties(0).compute_capability};
    const int* null = nullptr;
    const GpuScope scope(0);
    Kernel::load(source, 0).launch({.threads = 32}, stream, static_cast<const void*>(&null));
  };
}

// A coordinator must not have started the driver, which other tests do. So this runs in a process of its own.
TEST_F(Faults, AKernelThatSpoilsOrHangsTheGpuCostsItsOwnRow) {
  if (command("stiletto profile --operation=gemm --backend=cuda --mode=dry_run").status != 0) GTEST_SKIP() << "no GPU";
  const auto is_contained = [&] {
    const Outcome outcome = run_spoiled("--backend=cuda --time-limit=6", [](PlannedProblem& planned) {
      add_kernel(planned, "strays", on_the_gpu("*null = 1;"));
      add_kernel(planned, "sound", [](Stream) {});
      add_kernel(planned, "spins", on_the_gpu("while (null == nullptr) asm volatile(\"nanosleep.u32 1000;\");"));
    });
    const Strings found = verdicts();
    std::cerr << complaints << testing::PrintToString(found);
    return outcome == Outcome::failure &&
           found == Strings{"1 passed", "2 passed", "2 failed", "2 passed", "2 failed", "3 passed"};
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::exit(is_contained() ? 0 : 1), testing::ExitedWithCode(0), "strays: the GPU faulted");
}

TEST(TimeLimit, GrowsWithTheProblemAndTheLaunches) {
  const ProblemResult tiny = {.bytes = 1000, .flops = 1000},
                      huge = {.bytes = 6'000'000'000, .flops = 70'000'000'000'000};
  const Options usual = parse_command_line({}), many = parse_command_line({"--profiling-iterations=100000"});
  const Device gpu = Device::cuda();
  EXPECT_NEAR(seconds_for_a_step(tiny, gpu, usual), 60, 1);
  // Even at the 30 TFLOP/s of a card without tensor cores.
  EXPECT_GT(seconds_for_a_step(huge, gpu, usual), 100 * 70 / 30.0);
  EXPECT_GT(seconds_for_a_step(huge, gpu, many), 100'000 * 70 / 30.0);
  EXPECT_GT(seconds_for_a_step(huge, Device::host(), usual), seconds_for_a_step(huge, gpu, usual));
  EXPECT_EQ(seconds_for_a_step(huge, gpu, parse_command_line({"--time-limit=2.5"})), 2.5);
  EXPECT_TRUE(std::isinf(seconds_for_a_step(tiny, gpu, parse_command_line({"--time-limit=0"}))));
}

TEST(CompileAhead, PlansEachOfItsShareOfTheComingProblemsOnce) {
  std::mutex mutex;
  std::multiset<std::int64_t> planned, expected;
  std::atomic<std::size_t> count = 0;
  for (std::int64_t position = 11; position <= 10 + CompileAhead::problems_ahead; ++position)
    if (position % 3 == 1) expected.insert(position);
  {
    const auto planner = [&](std::int64_t position) -> std::vector<Operation> {
      const std::lock_guard lock(mutex);
      planned.insert(position);
      ++count;
      throw Error(Status::not_supported, "which must not stop it");
    };
    CompileAhead compiler(planner, 100'000, {.index = 1, .count = 3}, 4);
    compiler.reach(10, {});
    for (int wait = 0; wait < 3000 && count < expected.size(); ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(planned, expected);
}

TEST(Seats, RanksShareTheGpusOfTheirMachineAndTheCoresThatOverlap) {
  const std::vector<Hello> ranks = {{"a", {0, 1}}, {"b", {0, 1}}, {"a", {2, 3}}, {"a", {0, 1}}};
  std::vector<std::array<int, 3>> found;
  for (const Seat& seat : seats_for(ranks)) found.push_back({seat.index, seat.count, seat.sharers});
  EXPECT_EQ(found, (std::vector<std::array<int, 3>>{{0, 3, 2}, {0, 1, 1}, {1, 3, 1}, {2, 3, 2}}));
}

TEST(Serialisation, AResultSurvivesAndAPartOfOneIsRefused) {
  const Options options = parse_command_line(
      {"--operation=conv2d", "--Activation=f16", "--alpha=-1.5", "--backend=cpu", "--conv_kind=dgrad"});
  const Job job = {options};
  ProblemResult result = plan_problem(options, job.sweeps.front(), 0, nullptr).result;
  result.rows = {{.kernel = "ours", .note = std::string("a\0\n\xff", 4), .timing = Timing{1e-6, 0.5, 3, 1LL << 40, 9}},
                 {.provider = "cuDNN", .description = KernelDescription{.tile = {1, 2, -3}}}};
  const std::string bytes = serialise(Reply(Finding{.result = result}));

  const Reply reply = deserialise<Reply>(bytes);
  EXPECT_EQ(serialise(reply), bytes);
  ProblemResult copy = std::get<Finding>(reply).result.value();
  EXPECT_EQ(copy.operation, result.operation);
  EXPECT_EQ(copy.settings.word("conv_kind"), "dgrad");
  EXPECT_EQ(to_string(copy.settings.value("alpha")), "-1.5");
  EXPECT_EQ(to_string(copy.settings.value("A")), to_string(result.settings.value("A")));
  EXPECT_EQ(copy.rows.at(0).note, result.rows[0].note);
  EXPECT_EQ(copy.rows.at(0).timing->launches, 1LL << 40);
  EXPECT_EQ(copy.rows.at(1).provider, "cuDNN");
  EXPECT_EQ(copy.rows.at(1).description->tile[2], -3);
  for (std::size_t length = 0; length < bytes.size(); length += 7)
    EXPECT_THROW(deserialise<Reply>(bytes.substr(0, length)), Error) << length;
}

}  // namespace
}  // namespace stiletto::profiler
