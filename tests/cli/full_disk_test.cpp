// A command that cannot write its output says so, and leaves the folder as it was.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <iterator>
#include <string>

#include "runtime/processes.h"
#include "stiletto/files.h"
#include "stiletto/fill.h"
#include "support/commands.h"

namespace stiletto {
namespace {

TEST(FullDisk, EachCommandSaysSoAndKeepsTheOldOutput) {
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  const Tensor matrix(DataType::f32, {64, 64});
  fill(matrix, Distribution::gaussian(0, 1));
  write_tensor((folder.path() / "a.npy").string(), matrix);
  write_tensor((folder.path() / "old.safetensors:kept").string(), Tensor(DataType::f32, {0}));
  for (const char* name : {"old.npy", "old.csv"}) write_file_atomically(folder.path() / name, "old");

  expect_in_forks(1, [&] {
    fs::current_path(folder.path());
    limit_file_size(2000);
    for (const auto& [line, output] : {std::pair<std::string, std::string>{"run gemm --a=a.npy --b=a.npy", "old.npy"},
                                       {"run gemm --a=a.npy --b=a.npy", "old.safetensors"},
                                       {"convert a.npy --to=f16", "old.csv"},
                                       {"quantize a.npy --to=mxfp8", "old.safetensors"}}) {
      const std::string before = read_file(output);
      const ProgramRun result = command(fmt::format("stiletto {} --output={}", line, output));
      EXPECT_EQ(result.status, 1) << line << '\n' << result.transcript();
      EXPECT_THAT(result.err, testing::HasSubstr(fmt::format("cannot write '{}': File too large", output)));
      EXPECT_EQ(read_file(output), before) << line;
    }
  });
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 4) << "a draft was left behind";
}

}  // namespace
}  // namespace stiletto
