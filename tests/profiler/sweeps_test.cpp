// Long runs as their users meet them: killed, resumed and under mpirun. Each test is a shell script.
#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "support/commands.h"

namespace stiletto::profiler {
namespace {

using testing::HasSubstr;

// `start` leaves a run in the background, as $run and $worker, when it has written a few rows.
constexpr const char* script_prelude = R"(
set -m
export STILETTO_THREADS=1
tiny="--operation=gemm --A=f32 --backend=cpu --n=8 --k=8 --verbose=false"
profile() { stiletto profile $tiny "$@"; }
await() { for _ in {1..6000}; do eval "$1" && return; sleep 0.01; done; echo "never: $1" >&2; kill -9 $run; exit 99; }
rows() { cat out.gemm.csv 2>/dev/null | tail -n +2 | wc -l; }
is_gone() { ! grep -qs '^State:\s[^Z]' /proc/$1/status; }
start() {
  stiletto profile $tiny --output=out "$@" &
  run=$!
  await '(($(rows) >= 3))'
  worker=$(grep -ls "^PPid:\s$run\$" /proc/[0-9]*/status | cut -d/ -f3)
}
slow="--profiling-iterations=0 --profiling-duration=10 --quick-verification"
on_ranks() { LSAN_OPTIONS=detect_leaks=0 timeout 100 mpirun "$@"; }  # Open MPI leaks.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_btl_vader_single_copy_mechanism=none HYDRA_IFACE=lo UCX_TLS=self,sm
)";

std::filesystem::path programs_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

class LongRuns : public CommandTest {
 protected:
  // Runs in the test's folder, and returns the exit status.
  int shell(const std::string& script) {
    run = run_program({"/bin/bash", "-c", "cd \"$1\"; PATH=$2:$PATH" + (script_prelude + script), "test", path(""),
                       programs_folder()});
    return run.status;
  }

  void expect_each_problem_once(int count) const {
    Strings found, expected;
    for (const CsvRow& row : csv_rows("out.gemm.csv")) found.push_back(row.at("m"));
    for (int m = 1; m <= count; ++m) expected.push_back(std::to_string(m));
    EXPECT_EQ(found, expected) << run.transcript();
  }

  bool has_mpi() { return exists(programs_folder() / "stiletto_mpi.so") && shell("command -v mpirun") == 0; }
};

TEST_F(LongRuns, AKilledRunTakesItsWorkerAlongAndResumes) {
  ASSERT_EQ(shell(R"sh(start --m=1:40 $slow; kill -STOP $worker; kill -9 $run; await "is_gone $worker"
                       cp out.gemm.csv before; (($(rows) < 40)) && profile --output=out --m=1:40 $slow --resume)sh"),
            0)
      << run.transcript();
  EXPECT_THAT(run.err, HasSubstr("resuming after"));
  expect_each_problem_once(40);
  EXPECT_THAT(read_file(path("out.gemm.csv")), testing::StartsWith(read_file(path("before"))));
}

TEST_F(LongRuns, CtrlCEndsAtOnceWithWholeFiles) {
  // The worker is stopped, so it is not waited for.
  EXPECT_EQ(shell(R"sh(start --m=1:9999 $slow --json=out.json; kill -STOP $worker; kill -INT -- -$run
                       trap : INT; wait $run; status=$?; await "is_gone $worker"; exit $status)sh"),
            130)
      << run.transcript();
  EXPECT_THAT(run.err, HasSubstr("add --resume to go on"));
  for (const CsvRow& row : csv_rows("out.gemm.csv")) EXPECT_EQ(row.at("Disposition"), "passed");
  EXPECT_THAT(read_file(path("out.json")), testing::EndsWith("]}\n"));
}

TEST_F(LongRuns, AKilledWorkerCostsAtMostOneRow) {
  const int status = shell("start --m=1:30 $slow; kill -9 $worker; wait $run");
  EXPECT_THAT(run.err, HasSubstr("its process was killed"));
  expect_each_problem_once(30);
  EXPECT_EQ(std::ranges::count_if(csv_rows("out.gemm.csv"), [](auto row) { return row["Disposition"] != "passed"; }),
            status);
  EXPECT_LE(status, 1);
}

// A limit on the size of files kills the run in the middle of a write, at another place each time.
TEST_F(LongRuns, EveryReportIsAsIfNothingHadHappened) {
  ASSERT_EQ(shell(R"sh(
    all="--m=1:60 --profiling-enabled=false --output=out --append --json=out.json --junit-output=out --resume"
    ulimit -c 0
    for folder in whole broken; do mkdir $folder; (cd $folder; profile --m=77 --mode=dry_run --output=out); done
    (cd whole; profile $all) || exit
    cd broken
    for size in 0 1 2 3 5 8 13 21; do (ulimit -f $size; profile $all 2>/dev/null) && exit 3; done
    profile $all && profile $all)sh"),
            0)
      << run.transcript();
  EXPECT_THAT(run.err, HasSubstr("resuming after"));
  EXPECT_THAT(run.err, HasSubstr("that run has finished"));
  EXPECT_EQ(csv_rows("broken/out.gemm.csv").size(), 61);
  for (const std::string name : {"out.gemm.csv", "out.json", "out.gemm.junit.xml"})
    EXPECT_EQ(read_file(path("broken/" + name)), read_file(path("whole/" + name))) << name;
}

TEST_F(LongRuns, AResumedRunRemembersEarlierFailures) {
  const std::string flags = " --shapes=4000000x4000000x8$(printf ',%sx8x8' {1..30}) $slow";
  EXPECT_EQ(
      shell("tiny=${tiny/--n=8 --k=8}; start" + flags + "; kill -9 $run; wait; profile --output=out --resume" + flags),
      1)
      << run.transcript();
  const std::vector<CsvRow> rows = csv_rows("out.gemm.csv");
  ASSERT_EQ(rows.size(), 31);
  EXPECT_EQ(rows.front().at("Disposition"), "failed");
  EXPECT_EQ(rows.back().at("Disposition"), "passed");
}

TEST_F(LongRuns, ResumeRefusesWhatItCannotContinue) {
  EXPECT_EQ(shell(R"sh(start --m=1:9999 $slow; profile --output=out --m=1:9999 $slow --resume
                       status=$?; kill -9 $run; wait; exit $status)sh"),
            2);
  EXPECT_THAT(run.err, HasSubstr("another run is still writing"));

  const std::string before = read_file(path("out.gemm.csv"));
  EXPECT_EQ(shell("profile --output=out --m=1:9998 $slow --resume"), 2);
  EXPECT_THAT(run.err, HasSubstr("had --m=1:9999 where this command has --m=1:9998"));
  EXPECT_EQ(shell("sed -i '1s/1/2/' .out.gemm.csv.journal; profile --output=out --m=1:9999 $slow --resume"), 2);
  EXPECT_THAT(run.err, HasSubstr("a journal of another version"));
  EXPECT_EQ(read_file(path("out.gemm.csv")), before);

  EXPECT_EQ(shell("profile --resume"), 2);
  EXPECT_THAT(run.err, HasSubstr("--resume needs a file"));
  EXPECT_EQ(shell(R"sh(list="stiletto profile --operation=grouped_gemm --problem-sizes-file=sizes --mode=dry_run
                             --A=f32,f16 --output=list --resume"
                       echo 8x8x8 >sizes; $list || exit 3; echo 8x8x9 >sizes; $list)sh"),
            2);
  EXPECT_THAT(run.err, HasSubstr("--problem-sizes-file=sizes (contents"));
}

TEST_F(LongRuns, MemoryStaysFlat) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer holds on to freed memory";
#endif
  ASSERT_EQ(shell(R"sh(
    start --m=1:100000 --mode=dry_run --json=out.json --junit-output=out --html=out.html --verbose=true >stdout
    for rows in 500 4500; do
      await "sleep 0.05; ((\$(rows) >= $rows))"
      awk '/^VmRSS/ { print $2 }' /proc/{$run,$worker}/status
    done
    kill -9 $run)sh"),
            0)
      << run.transcript();
  const Strings kibibytes = pieces(run.out, '\n');
  EXPECT_LT(std::stoi(kibibytes.at(2)) - std::stoi(kibibytes.at(0)), 200) << "the coordinator grew";
  EXPECT_LT(std::stoi(kibibytes.at(3)) - std::stoi(kibibytes.at(1)), 200) << "the worker grew";
}

// CUDA does not survive a fork. Without a GPU, only the attempt to load the driver shows who would have started it.
TEST_F(LongRuns, TheCoordinatorLeavesTheDriverAlone) {
  ASSERT_EQ(shell(R"sh(
    for verb in "profile --mode=dry_run" "tune --A=f32 --candidates=1 --profiling-iterations=1"; do
      STILETTO_TUNING=. LD_DEBUG=files stiletto $verb --operation=gemm --m=8 --n=8 --k=8 --output=out --json=out.json \
        --junit-output=out --html=out.html 2>loader >/dev/null &
      wait $! || exit
      grep -q libcuda loader || exit 3
      grep "^ *$!:.*libcuda" loader && exit 4
    done; true)sh"),
            0)
      << run.transcript();
}

TEST_F(LongRuns, BadDevicesAndLimitsAreRefused) {
  const std::pair<std::string, std::string> cases[] = {{"--devices=0,0", "GPU 0 is named twice"},
                                                       {"--devices=0 --device=0", "GPU 0 is named twice"},
                                                       {"--devices=-1", "--devices=-1"},
                                                       {"--devices=first", "--devices=first"},
                                                       {"--devices=0,999", "--devices: "},
                                                       {"--devices=0 --backend=cpu", "leave one out"},
                                                       {"--devices=0,1 --in-process", "only one"},
                                                       {"--time-limit=-1", "0 for no limit"},
                                                       {"--time-limit=5 --in-process", "leave one out"}};
  for (const auto& [flags, complaint] : cases) {
    run = command("stiletto profile --operation=gemm --mode=dry_run --output=" + path("out") + " " + flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.err, HasSubstr(complaint));
  }
  EXPECT_TRUE(std::filesystem::is_empty(path("")));
}

TEST_F(LongRuns, ScriptsCanAskThatEveryProblemRuns) {
  EXPECT_EQ(shell("profile --m=8 --kernels=nothing_is_named_so"), 2);
  EXPECT_EQ(shell("profile --m=8 --kernels=nothing_is_named_so --error-on-no-match"), 1);
  EXPECT_THAT(run.err, HasSubstr("--error-on-no-match: 1 problem matched no kernel"));
  EXPECT_EQ(shell("tiny=${tiny/--A=f32}; profile --m=8,9 $slow --ignore-kernels=s8 --error-on-no-match "
                  "--error-if-nothing-is-profiled"),
            0)
      << "the other common types serve these problems";
  EXPECT_EQ(shell("profile --m=0,8 $slow --error-on-no-match"), 0) << run.transcript();
  EXPECT_EQ(shell("profile --m=0,8 $slow --error-if-nothing-is-profiled"), 1);
  EXPECT_THAT(run.err, HasSubstr("1 problem timed no kernel"));
  EXPECT_EQ(shell("profile --m=0,8 --profiling-enabled=false --error-if-nothing-is-profiled"), 0);
}

// A copy of the program without its module is what a build without MPI makes.
TEST_F(LongRuns, AProgramWithoutMpiSaysSoOnSeveralRanks) {
  ASSERT_EQ(shell("mkdir bin; program=$(command -v stiletto); ln $program bin || cp $program bin"), 0);
  for (const std::string variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    EXPECT_EQ(shell(variable + "=4 bin/stiletto profile $tiny --m=8"), 2) << variable;
    EXPECT_THAT(run.err, HasSubstr("4 ranks were started, but this program was built without MPI"));
    EXPECT_EQ(shell(variable + "=1 SLURM_NTASKS=4 bin/stiletto profile $tiny --m=8 --mode=dry_run"), 0) << variable;
  }
}

TEST_F(LongRuns, FourRanksWriteWhatOneProcessDoes) {
  if (!has_mpi()) GTEST_SKIP() << "this build has no MPI";
  // Some problems are too large and some invalid, and the long ones let others overtake them.
  ASSERT_EQ(shell(R"sh(
    sweep="--operation=gemm --backend=cpu --A=f32,bf16,s8 --shapes=300x300x300,4000000x4000000x8,1x1x1,0x4x4,33x65x17
           --math=standard,three_tf32 --profiling-enabled=false --json=out.json --output=out --junit-output=out"
    mkdir one four
    cd one; stiletto profile $sweep >stdout 2>stderr; echo $?
    cd ../four; on_ranks -n 4 stiletto profile $sweep >stdout 2>stderr; echo $?; cat stderr >&2
    sed -i 's/[0-9]* MiB are free/some are free/' ../{one,four}/{out.*,stdout})sh"),
            0);
  EXPECT_EQ(run.out, "1\n1\n") << run.err;
  EXPECT_GE(csv_rows("one/out.gemm.csv").size(), 15);
  for (const std::string name : {"out.gemm.csv", "out.json", "out.gemm.junit.xml", "stdout"})
    EXPECT_EQ(read_file(path("four/" + name)), read_file(path("one/" + name))) << name;
}

TEST_F(LongRuns, RanksTuneIntoTheRecordOfTheFirst) {
  if (!has_mpi()) GTEST_SKIP() << "this build has no MPI";
  ASSERT_EQ(shell(R"sh(tune="stiletto tune $tiny --m=1:12 $slow --output=out"
                       on_ranks -n 1 env STILETTO_TUNING=first $tune : -n 1 env STILETTO_TUNING=other $tune)sh"),
            0)
      << run.transcript();
  expect_each_problem_once(12);
  EXPECT_EQ(lines("first/cpu.tuning").size(), 2 + 12);
  EXPECT_FALSE(std::filesystem::exists(path("other")));

  EXPECT_EQ(shell("on_ranks -n 1 stiletto profile $tiny --m=8 : -n 1 stiletto profile $tiny --m=9"), 2);
  EXPECT_THAT(run.err, HasSubstr("differs from rank 0"));
}

}  // namespace
}  // namespace stiletto::profiler
