#include <dlfcn.h>

#include <thread>

#include "runtime/cache.h"
#include "runtime/fail.h"
#include "runtime/files.h"
#include "runtime/kernel.h"
#include "runtime/processes.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

namespace fs = std::filesystem;

KernelSource kernel_that_does(std::string_view body, std::string_view preamble = "") {
  return {"probe", fmt::format("{}\nextern \"C\" __global__ void probe(float* data) {{ {} }}", preamble, body), 90};
}

TEST(Compiler, TakesCpp20ProjectHeadersAndMathFunctions) {
  SKIP_WITHOUT_NVRTC();
  KernelSource source =
      kernel_that_does("data[stiletto::round_up(threadIdx.x, 4)] = twice(expf(*data) + erfcf(*data));",
                       "#include \"runtime/integers.cuh\"\nauto twice(auto x) { return x + x; }");
  for (const int compute_capability : {80, 90}) {
    source.compute_capability = compute_capability;
    const CompiledKernel kernel = compile(source);
    EXPECT_TRUE(kernel.cubin.starts_with("\177ELF"));
    EXPECT_GT(kernel.registers, 0) << kernel.log;
    EXPECT_EQ(kernel.local_bytes, 0) << kernel.log;
    EXPECT_FALSE(kernel.serialises_wgmma) << kernel.log;
  }
}

TEST(Compiler, ReportsLocalMemoryEveryTime) {
  SKIP_WITHOUT_NVRTC();
  const KernelSource source = kernel_that_does("volatile float table[64]; table[threadIdx.x] = 1; *data = table[1];");
  for (int round = 0; round < 2; ++round) EXPECT_EQ(compile(source).local_bytes, 256);
}

TEST(Compiler, ReportsSerialisedWgmma) {
  SKIP_WITHOUT_NVRTC();
  const CompiledKernel kernel = compile(kernel_that_does(R"(
      float a = data[0], b = data[1], c = data[2], d = data[3];
      asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
                   : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "l"(data));
      asm volatile("wgmma.commit_group.sync.aligned;");
      *data = a + b + c + d;  // Too early.
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  )"));
  EXPECT_TRUE(kernel.serialises_wgmma) << kernel.log;
}

TEST(Compiler, ErrorsCarryTheLog) {
  SKIP_WITHOUT_NVRTC();
  EXPECT_TRUE(fails_with(Status::compilation_failed, {"probe", "\"nonsense\" is undefined"},
                         [] { compile(kernel_that_does("nonsense;")); }));
}

TEST(Compiler, SaysWhatIsMissing) {
  const char* phrase = nvrtc_version() ? "cannot compile for sm_990" : "needs NVRTC";
  EXPECT_TRUE(fails_with(Status::unavailable, {phrase, "install"}, [] { compile({"probe", "", 990}); }));
}

TEST(CacheKey, FollowsEveryPartOfTheSource) {
  const std::string key = cache_key({"ab", "c", 90});
  EXPECT_EQ(key, cache_key({"ab", "c", 90}));
  for (const KernelSource& other : {KernelSource{"a", "c", 90}, {"ab", "d", 90}, {"ab", "c", 80}, {"a", "bc", 90}})
    EXPECT_NE(key, cache_key(other));
}

TEST(CacheFolder, FollowsTheEnvironment) {
  const ScopedVariable own("STILETTO_CACHE", "/own");
  const ScopedVariable xdg("XDG_CACHE_HOME", "/xdg");
  const ScopedVariable home("HOME", "/home");
  EXPECT_EQ(cache_folder(), "/own");
  const ScopedVariable no_own("STILETTO_CACHE", "");
  EXPECT_EQ(cache_folder(), "/xdg/stiletto");
  const ScopedVariable relative_xdg("XDG_CACHE_HOME", "xdg");
  EXPECT_EQ(cache_folder(), "/home/.cache/stiletto");
  const ScopedVariable no_home("HOME", nullptr);
  EXPECT_EQ(cache_folder(), "");
  EXPECT_FALSE(write_cache_entry({}, "cubin"));
}

TEST(CacheEntry, AHitDoesNotLoadTheCompiler) {
  expect_in_new_process([] {
    const ScratchFolder folder;
    const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str());
    const KernelSource source = kernel_that_does("");
    ASSERT_TRUE(write_cache_entry(source, "filled ahead"));
    precompile({&source, 1});
    EXPECT_EQ(cached_cubin(source), "filled ahead");
    for (const char* name : {"libnvrtc.so.12", "libnvrtc.so.13"}) EXPECT_FALSE(dlopen(name, RTLD_LAZY | RTLD_NOLOAD));
  });
}

TEST(CacheEntry, AnyDamageIsNoticed) {
  const ScratchFolder folder;
  const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str());
  const KernelSource source = kernel_that_does("");
  ASSERT_TRUE(write_cache_entry(source, "two\nlines"));
  ASSERT_EQ(read_cache_entry(source), "two\nlines");
  const std::string entry = read_file(cache_entry_path(source));
  const auto accepts = [](const KernelSource& wanted, const std::string& contents) {
    write_file_atomically(cache_entry_path(wanted), contents);
    return read_cache_entry(wanted).has_value();
  };
  for (std::size_t place = 0; place < entry.size(); ++place) {
    std::string flipped = entry;
    flipped[place] ^= 1;
    EXPECT_FALSE(accepts(source, flipped)) << place;
    EXPECT_FALSE(accepts(source, entry.substr(0, place))) << place;
  }
  EXPECT_FALSE(accepts(source, entry + '\0'));
  EXPECT_FALSE(accepts(kernel_that_does("return;"), entry));
}

class Cache : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_NVRTC(); }

  std::int64_t compilations() const { return compilation_count() - compilations_before; }
  auto file_count() const { return std::distance(fs::directory_iterator(cache_folder()), {}); }

  void expect_one_compilation_and_no_entry() const {
    precompile({&source, 1});
    EXPECT_TRUE(cached_cubin(source).starts_with("\177ELF"));
    EXPECT_EQ(compilations(), 1);
    EXPECT_FALSE(read_cache_entry(source));
  }

  ScratchFolder folder;
  ScopedVariable variable{"STILETTO_CACHE", (folder.path() / "made/on/demand").c_str()};
  KernelSource source = kernel_that_does("*data = 64;", "// Of this test alone: " + folder.path().string());
  std::int64_t compilations_before = compilation_count();
};

TEST_F(Cache, ProcessesShareAFolderAndRebuildADamagedEntry) {
  const std::string expected = compile(source).cubin;
  const auto fetch = [&] { EXPECT_TRUE(cached_cubin(source) == expected); };
  expect_in_forks(8, fetch);
  EXPECT_EQ(file_count(), 1);
  fetch();
  EXPECT_EQ(compilations(), 1) << "the other processes' entry was not used";

  fs::resize_file(cache_entry_path(source), 0);
  expect_in_forks(8, fetch);
  EXPECT_TRUE(read_cache_entry(source) == expected);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Cache, ThreadsShareOneCompilation) {
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) thread = std::jthread([&] { EXPECT_FALSE(cached_cubin(source).empty()); });
  threads.clear();
  EXPECT_EQ(compilations(), 1);
}

TEST_F(Cache, PrecompilingBuildsEachMissingSourceOnce) {
  const std::array sources = {source, kernel_that_does("*data = 1;"), source, kernel_that_does("*data = 2;")};
  for (int round = 0; round < 2; ++round) precompile(sources);
  EXPECT_EQ(compilations(), 3);
  EXPECT_EQ(file_count(), 3);
}

TEST_F(Cache, AFailedCompilationLeavesNoEntry) {
  const KernelSource broken = kernel_that_does("nonsense;");
  for (int round = 0; round < 2; ++round)
    EXPECT_TRUE(fails_with(Status::compilation_failed, {"nonsense"}, [&] { precompile({&broken, 1}); }));
  EXPECT_FALSE(fs::exists(cache_entry_path(broken)));
}

TEST_F(Cache, RebuildingReplacesAnIntactEntry) {
  write_cache_entry(source, "of no use");
  const std::string rebuilt = rebuild_cubin(source);
  EXPECT_TRUE(rebuilt.starts_with("\177ELF"));
  EXPECT_TRUE(read_cache_entry(source) == rebuilt);
}

TEST_F(Cache, WorksUntilAndAfterItsFolderCanBeMade) {
  write_file_atomically(folder.path() / "made", "a file in the way");
  expect_one_compilation_and_no_entry();
  fs::remove(folder.path() / "made");
  precompile({&source, 1});
  EXPECT_TRUE(read_cache_entry(source));
  EXPECT_EQ(compilations(), 1);
}

TEST_F(Cache, WorksWithAReadOnlyFolder) {
  fs::create_directories(cache_folder());
  fs::permissions(cache_folder(), fs::perms::owner_read | fs::perms::owner_exec);
  expect_in_forks(1, [&] {
    constexpr uid_t nobody = 65534;
    ASSERT_TRUE(geteuid() != 0 || seteuid(nobody) == 0) << "root could write anywhere";
    expect_one_compilation_and_no_entry();
  });
}

TEST_F(Cache, WorksWithAFullDisk) {
  expect_in_forks(1, [&] {
    limit_file_size(100);
    expect_one_compilation_and_no_entry();
  });
  EXPECT_EQ(file_count(), 0);
}

}  // namespace
}  // namespace stiletto
