// A full disk, a home that cannot be written, no NVRTC, a fork and a full card: each ends in a right result or a clear
// error. New processes have no kernel in memory, so theirs must go through the cache.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "library/tuning_record.h"
#include "runtime/cache.h"
#include "runtime/files.h"
#include "runtime/memory.h"
#include "runtime/processes.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/gemm_case.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

// Large enough for several threads. FP8 across K is repacked on a GPU, and so needs a workspace.
const GemmProblem strained = {.m = 150, .n = 256, .k = 256, .a = {DataType::e4m3}, .b = {DataType::e4m3}};

void multiply(GemmTensors& tensors) {
  tensors.reset_output();
  gemm(tensors.arguments().a, tensors.arguments().b, tensors.arguments().d);
}

void expect_right_product(GemmTensors& tensors) {
  multiply(tensors);
  const reference::Verdict verdict = tensors.verify(reference::Accumulation::tensor_cores);
  EXPECT_TRUE(verdict.passed) << verdict.summary;
}

void expect_right_product(Device device) {
  GemmTensors tensors({strained}, device);
  expect_right_product(tensors);
}

// The library looks for it once, and here does so while this process may open no file.
void hide_nvrtc() {
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none = {0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const bool was_found = nvrtc_version().has_value();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  ASSERT_FALSE(was_found);
}

#ifdef __SANITIZE_ADDRESS__
#define SKIP_IF_NVRTC_CANNOT_BE_HIDDEN() GTEST_SKIP() << "UndefinedBehaviorSanitizer opens a pipe to check an object"
#else
#define SKIP_IF_NVRTC_CANNOT_BE_HIDDEN() static_cast<void>(0)
#endif

class HardConditions : public OnEachBackend {};
RUN_ON_EACH_BACKEND(HardConditions);

TEST_P(HardConditions, AFullDiskStillGivesTheResult) {
  expect_in_new_process([] {
    const ScratchFolder folder;
    const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str());
    GemmTensors tensors({strained}, device());
    limit_file_size(1000);
    expect_right_product(tensors);
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  });
}

// Nothing can be made below a file, not even by root.
TEST_P(HardConditions, AHomeThatCannotBeWrittenStillGivesTheResult) {
  expect_in_new_process([] {
    const ScopedVariable home("HOME", "/dev/null/home"), cache("STILETTO_CACHE", nullptr),
        tuning("STILETTO_TUNING", nullptr), xdg_cache("XDG_CACHE_HOME", nullptr), xdg_data("XDG_DATA_HOME", nullptr);
    expect_right_product(device());
    EXPECT_TRUE(fails_with(Status::io_failed, {"/dev/null/home", "STILETTO_TUNING"},
                           [] { add_to_tuning_record({"CPU"}, Keep::newer); }));
  });
}

TEST(FullDisk, LeavesATuningRecordAsItWas) {
  const ScratchFolder folder;
  const ScopedVariable tuning("STILETTO_TUNING", folder.path().c_str());
  add_to_tuning_record({"CPU", {{"old", {"plan", 1}}}}, Keep::newer);
  const std::string path = tuning_record_path("CPU"), before = read_file(path);
  expect_in_forks(1, [&] {
    limit_file_size(before.size());
    EXPECT_TRUE(fails_with(Status::io_failed, {path, "File too large"},
                           [] { add_to_tuning_record({"CPU", {{"new", {"plan", 2}}}}, Keep::newer); }));
  });
  EXPECT_EQ(read_file(path), before);
}

TEST(WithoutNvrtc, TheCpuWorksAndCompilingSaysWhatToInstall) {
  SKIP_IF_NVRTC_CANNOT_BE_HIDDEN();
  expect_in_new_process([] {
    hide_nvrtc();
    expect_right_product(Device::host());
    EXPECT_TRUE(fails_with(Status::unavailable, {"needs NVRTC", "install"}, [] { cached_cubin({"absent", "", 90}); }));
  });
}

TEST(WithoutNvrtc, AGpuSaysWhatToInstallUntilTheCacheHasItsKernels) {
  SKIP_IF_NVRTC_CANNOT_BE_HIDDEN();
  SKIP_WITHOUT_GPU();
  // This fills the usual cache. The new process must not repeat it, or it would have the kernels in memory.
  if (std::getenv("STILETTO_TEST_CACHE_IS_FILLED") == nullptr) expect_right_product(Device::cuda());
  const ScopedVariable filled("STILETTO_TEST_CACHE_IS_FILLED", "1");
  expect_in_new_process([] {
    hide_nvrtc();
    GemmTensors tensors({strained}, Device::cuda());
    {
      const ScratchFolder empty;
      const ScopedVariable cache("STILETTO_CACHE", empty.path().c_str());
      EXPECT_TRUE(fails_with(Status::unavailable, {"needs NVRTC", "install"}, [&] { multiply(tensors); }));
    }
    expect_right_product(tensors);
  });
}

TEST_P(HardConditions, AForkedChildHasTheCpuAndIsToldOfTheGpu) {
  GemmTensors tensors({strained}, device());
  expect_right_product(tensors);
  expect_in_forks(2, [&] {
    expect_right_product(Device::host());
    if (!device().is_cuda()) return;
    const GemmArguments& arguments = tensors.arguments();
    EXPECT_TRUE(fails_with(Status::device_failed, {"fork"}, [&] { gemm(arguments.a, arguments.b, arguments.d); }));
  });
  expect_right_product(tensors);
}

// It takes the whole card, so it must run alone.
TEST(FullGpu, DISABLED_IsAClearErrorThatPasses) {
  SKIP_WITHOUT_GPU();
  GemmTensors tensors({strained}, Device::cuda());
  std::vector<std::shared_ptr<void>> ballast;
  for (auto bytes = static_cast<std::size_t>(gpu_properties(0).memory_bytes); bytes >= 4096;) {
    try {
      ballast.push_back(allocate(Device::cuda(), bytes));
    } catch (const Error& error) {
      ASSERT_EQ(error.status(), Status::out_of_memory) << error.what();
      bytes /= 2;
    }
  }
  try {
    expect_right_product(tensors);
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::out_of_memory) << error.what();
  }
  ballast.clear();
  expect_right_product(tensors);
}

}  // namespace
}  // namespace stiletto
