#include <gmock/gmock.h>

#include "support/gpu.h"
#include "support/program.h"

namespace stiletto {
namespace {

using testing::HasSubstr;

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
