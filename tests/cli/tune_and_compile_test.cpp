// The commands that prepare for later calls.

#include <gmock/gmock.h>

#include "support/commands.h"
#include "support/gpu.h"

namespace stiletto {
namespace {

using testing::HasSubstr;

using Tune = CommandTest;

const std::string small = "--backend=cpu --operation=gemm --m=8 --n=16 --k=32 --profiling-iterations=1";

TEST_F(Tune, StoresWinnersThatCanBeMergedElsewhere) {
  const auto tune_in = [&](const std::string& folder, const std::string& flags) {
    const ScopedVariable variable("STILETTO_TUNING", path(folder).c_str());
    run = command("stiletto tune " + flags);
    return run.status;
  };
  ASSERT_EQ(tune_in("here", small + " --m=9 --json=" + path("out.json")), 0) << run.transcript();
  EXPECT_THAT(lines("out.json").at(2), HasSubstr(R"("gain":1.0})"));
  EXPECT_EQ(lines("out.json").at(3), R"(],"mean_tuning_gain":1.0})");
  ASSERT_EQ(tune_in("there", small + " --constant_weights"), 0) << run.transcript();
  EXPECT_EQ(tune_in("there", "--merge " + path("here/cpu.tuning") + " " + path("out.json")), 2);
  EXPECT_EQ(lines("there/cpu.tuning").size(), 2 + 1);
  EXPECT_EQ(tune_in("there", "--merge " + path("here/cpu.tuning")), 0) << run.transcript();
  EXPECT_EQ(lines("there/cpu.tuning").size(), 2 + 3);

  for (const std::string& flags : Strings{"--merge", "--merge=x", small + " --verification-enabled=false"})
    EXPECT_EQ(tune_in("here", flags), 2) << flags;
  write_file_atomically(path("here/cpu.tuning"), "precious");
  EXPECT_EQ(tune_in("here", small), 2);
  EXPECT_THAT(run.err, HasSubstr("is not a tuning record"));
  EXPECT_EQ(read_file(path("here/cpu.tuning")), "precious");
}

TEST_F(Tune, StoresAPlanForEveryOperationButAList) {
  const ScopedVariable variable("STILETTO_TUNING", path("records").c_str());
  const std::string tiny = "stiletto tune --backend=cpu --m=8 --n=16 --k=32 --profiling-iterations=1 --operation=";
  const Strings operations = {
      "block_scaled_gemm", "spgemm", "rank_k", "rank_2k", "trmm", "symm", "grouped_gemm --grouping=row_ends"};
  for (const std::string& operation : operations) EXPECT_EQ(command(tiny + operation).status, 0) << operation;
  EXPECT_EQ(command("stiletto tune --backend=cpu --operation=conv2d --h=4 --w=4 --profiling-iterations=1").status, 0);
  EXPECT_THAT(command(tiny + "grouped_gemm").err, HasSubstr("tune takes no list"));
  EXPECT_EQ(lines("records/cpu.tuning").size(), 2 + operations.size() + 3);
}

TEST_F(Tune, MergingWhatCannotBeReadEndsInStatusTwo) {
  for (const std::string& unreadable : {path("missing.tuning"), path("")}) {
    run = command("stiletto tune --merge " + unreadable);
    EXPECT_EQ(run.status, 2) << run.transcript();
    EXPECT_THAT(run.err, HasSubstr(unreadable));
  }
}

TEST_F(Tune, TheTunedPlanIsTheOneThatRunsLaterOnTheGpu) {
  SKIP_WITHOUT_HOPPER();
  const ScopedVariable variable("STILETTO_TUNING", path("records").c_str());
  const std::string shape = "--shapes=16x512x2048 ", label = "Stored ";
  const auto finalists =
      rows_of("gemm", shape + "--candidates=8 --rounds=1 --sleep-duration=0 --workspace-count=2", "tune");
  ASSERT_EQ(finalists.size(), 4);
  ASSERT_THAT(run.out, HasSubstr(label));
  const std::string winner = pieces(run.out.substr(run.out.find(label) + label.size()), ',').at(0);
  EXPECT_THAT(rows_of("gemm", shape + "--mode=dry_run").at(0).at("Operation"), testing::EndsWith(winner));
  EXPECT_EQ(rows_of("gemm", shape + "--mode=dry_run --tuned=false").at(0).at("Operation"),
            finalists[0].at("Operation"));
}

ProgramRun compile_layer(const std::string& flag) {
  return run_program({"stiletto", "compile", "--operation=blockwise_gemm", "--n=256", "--k=256", "--m=1:3", flag});
}

TEST(Compile, FillsTheCacheOnceAlsoInAStrictEnvironment) {
  SKIP_WITHOUT_NVRTC();
  const ScratchFolder folder;
  const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str()), strict("STILETTO_STRICT", "1");
  const ProgramRun first = compile_layer("--activations=bf16");
  ASSERT_EQ(first.status, 0) << first.transcript();
  const std::string count = std::to_string(std::distance(std::filesystem::directory_iterator(folder.path()), {}));
  EXPECT_THAT(first.out, testing::StartsWith("n=256, k=256, m from 1 to 3: " + count + " kernels\n"));
  EXPECT_THAT(first.out, HasSubstr("Built " + count + " of " + count));
  EXPECT_THAT(compile_layer("--activations=bf16").out, HasSubstr("Built 0 of " + count));
}

TEST(Compile, ASquareMatrixHasOneSizeAndGroupsShareTheirRows) {
  SKIP_WITHOUT_NVRTC();
  const std::string common = "stiletto compile --n=64 --k=64 --operation=";
  EXPECT_THAT(command(common + "rank_k").out, HasSubstr("n=64, k=64, m=64: "));
  EXPECT_THAT(command(common + "grouped_gemm --grouping=row_ends --m=1 --num_groups=2").out,
              HasSubstr("m from 1 to 2: "));
}

TEST(Compile, FailsIfTheCacheCannotKeepTheKernels) {
  SKIP_WITHOUT_NVRTC();
  const ScopedVariable cache("STILETTO_CACHE", "/dev/null/cache");
  const ProgramRun result = compile_layer("--use_pdl");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("cannot write to the cache '/dev/null/cache'"));
}

TEST(Compile, RefusesFlagsThatItWouldIgnore) {
  for (const std::string flag : {"--json=results.json", "--kernels=hopper", "--backend=cpu"}) {
    const ProgramRun result = compile_layer(flag);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(flag));
  }
}

}  // namespace
}  // namespace stiletto
