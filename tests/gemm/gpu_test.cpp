// GEMM among the GPU's other concerns: graphs, dependent launches, memory, and processes that share a kernel cache.
#include "support/gpu.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "gemm/trials.h"
#include "problem/inference.h"
#include "runtime/stream.h"
#include "support/errors.h"
#include "support/gemm_case.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

using enum DataType;
using testing::HasSubstr;

constexpr Device gpu = Device::cuda();

Tensor random_on_gpu(DataType type, const Extents& shape, const Distribution& distribution, std::uint64_t seed = 0) {
  const Tensor tensor(type, shape);
  fill(tensor, distribution, seed);
  return tensor.to(gpu);
}

// No other test has the epilogue, so the kernel is new to this process.
void expect_first_call_can_be_captured(GemmProblem problem, Spacing spacing, const char* epilogue) {
  problem.epilogue = epilogue;
  GemmTensors tensors({.problem = problem, .spacing = spacing}, gpu);
  const auto stream = make_stream(0);
  const GemmArguments& arguments = tensors.arguments();
  const CapturedGraph graph(0, stream.get(), [&] {
    gemm(arguments.a, arguments.b, arguments.d, {.epilogue = epilogue, .stream = stream.get()});
  });
  synchronize(gpu, stream.get());
  EXPECT_TRUE(std::isnan(read_values(tensors.result())[0])) << "capturing ran the kernel";
  for (int replay = 0; replay < 2; ++replay) {
    tensors.reset_output();
    graph.replay(stream.get());
    synchronize(gpu, stream.get());
    const reference::Verdict verdict = tensors.verify(reference::Accumulation::tensor_cores);
    EXPECT_TRUE(verdict.passed) << "replay " << replay << ": " << verdict.summary;
  }
}

TEST(GemmOnGpu, AFirstCallCanBeCaptured) {
  SKIP_WITHOUT_GPU();
  expect_first_call_can_be_captured({.m = 300, .n = 512, .k = 256, .a = {bf16}, .b = {bf16}}, Spacing::packed,
                                    "acc + 101");
}

TEST(GemmOnGpu, AFirstCallThatRepacksCanBeCaptured) {
  SKIP_WITHOUT_GPU();
  const GemmProblem problem = {.m = 1025, .n = 1027, .k = 1029, .a = {e4m3, Layout::column_major}, .b = {e4m3}};
  if (uses_hopper_engine()) {
    EXPECT_GT(Operation(problem).workspace_bytes(), 0) << "the planner does not repack here; choose another problem";
  }
  expect_first_call_can_be_captured(problem, Spacing::packed, "acc + 102");
}

// Each product reads the one before, as an operand and as an epilogue's input, and overwrites the one before that. They
// are small enough to leave SMs free for the next, which would then overtake if it did not wait.
class Chain {
 public:
  enum class Previous { is_a, is_b };

  Chain(std::int64_t rows, std::int64_t width, Previous previous, PlanOptions options) {
    const Tensor weights = random_on_gpu(bf16, {width, width}, Distribution::gaussian(0, 1.0 / 32), 1);
    const auto activations = [&] { return random_on_gpu(bf16, {rows, width}, Distribution::gaussian(0, 1), 2); };
    tensors_ = {activations(), activations(), activations(), weights};
    for (int step = 0; step < 8; ++step) {
      const TensorView x = tensors_[step == 0 ? 2 : 1 - step % 2], y = tensors_[step % 2];
      if (previous == Previous::is_a) {
        steps_.push_back({.a = x, .b = weights.view().transposed(), .d = y, .inputs = {{"x", x}}});
      } else {
        steps_.push_back({.a = weights, .b = x.transposed(), .d = y.transposed(), .inputs = {{"x", x.transposed()}}});
      }
    }
    GemmProblem problem = infer_problem(steps_.front());
    problem.epilogue = "tanh(acc + x)";
    // Both must sum in the same order, and PDL may sway the planner.
    operations_ = {Operation(problem, options)};
    options.pdl = false;
    const Manifest without_pdl(problem, options);
    for (const Operation& operation : without_pdl.operations())
      if (operation.name() == operations_.front().name()) operations_.push_back(operation);
  }

  const std::vector<Operation>& operations() const { return operations_; }

  void expect_same_bits_with_pdl(Stream stream) const {
    const Operation &with_pdl = operations_.at(0), &without_pdl = operations_.at(1);
    const auto enqueue = [&](const Operation& operation) {
      for (const GemmArguments& step : steps_) operation.run(step, stream);
    };
    const auto result = [&] {
      synchronize(gpu, stream);
      return bytes_of(steps_.back().d);
    };
    enqueue(without_pdl);
    const std::string in_order = result();
    ASSERT_TRUE(std::ranges::all_of(read_values(steps_.back().d), [](double value) { return std::abs(value) <= 1; }));
    enqueue(with_pdl);
    ASSERT_TRUE(result() == in_order) << "in a stream";
    // A graph leaves no gaps between the launches.
    const CapturedGraph graph(0, stream, [&] { enqueue(with_pdl); });
    for (int replay = 0; replay < 1000; ++replay) {
      graph.replay(stream);
      ASSERT_TRUE(result() == in_order) << "in replay " << replay << " of a graph";
    }
  }

 private:
  std::vector<Tensor> tensors_;  // Two that take turns as the result, the first input, and the weights.
  std::vector<GemmArguments> steps_;
  std::vector<Operation> operations_;
};

TEST(GemmOnGpu, AChainGivesTheSameBitsWithAndWithoutPdl) {
  SKIP_WITHOUT_HOPPER();
  using enum Chain::Previous;
  // A width of 1001 is repacked, weights and all.
  const Chain chains[] = {{192, 1024, is_a, {}},
                          {16, 1024, is_a, {.constant_weights = true, .split_k = SplitK::none}},
                          {16, 1024, is_a, {.split_k = SplitK::serial}},
                          {16, 1024, is_a, {.constant_weights = true, .split_k = SplitK::serial}},
                          {16, 1024, is_a, {.constant_weights = true, .split_k = SplitK::parallel}},
                          {16, 1024, is_a, {.split_k = SplitK::stream}},
                          {16, 1001, is_a, {.split_k = SplitK::parallel}},
                          {16, 1001, is_a, {.constant_weights = true, .split_k = SplitK::serial}},
                          {16, 1024, is_b, {}},
                          {512, 128, is_b, {}}};
  std::vector<Operation> operations;
  for (const Chain& chain : chains)
    operations.insert(operations.end(), chain.operations().begin(), chain.operations().end());
  precompile(operations);
  const auto stream = make_stream(0);
  for (const Chain& chain : chains) {
    SCOPED_TRACE(fmt::format("chain {} on {}", &chain - chains, chain.operations().front().name()));
    chain.expect_same_bits_with_pdl(stream.get());
  }
}

TEST(GemmOnGpu, OnesAddUp) {
  SKIP_WITHOUT_GPU();
  const Tensor ones = random_on_gpu(bf16, {64, 64}, Distribution::constant(1));
  const Tensor d = random_on_gpu(f32, {64, 64}, Distribution::constant(-1));
  gemm(ones, ones.view().transposed(), d);
  EXPECT_THAT(read_values(d), testing::Each(64));
}

TEST(GemmOnGpu, TooLittleMemoryIsAClearError) {
  SKIP_WITHOUT_GPU();
  const auto is_refused = [](const auto& call) { return fails_with(Status::out_of_memory, {"TiB", "are free"}, call); };
  constexpr std::int64_t side = 1 << 20;
  EXPECT_TRUE(is_refused([] { return Tensor(f32, {side, side}, Layout::row_major, gpu); }));

  // One element stands for all of A, but repacking it takes a terabyte.
  if (!uses_hopper_engine()) return;
  const Tensor one(e4m3, {1, 1}, Layout::row_major, gpu), b(e4m3, {side, 256}, Layout::column_major, gpu);
  const Tensor d(bf16, {side, 256}, Layout::row_major, gpu);
  const GemmArguments arguments = {.a = TensorView{one.view().data, e4m3, {side, side}, {0, 0}, gpu}, .b = b, .d = d};
  const Operation operation(
      {.m = side, .n = 256, .k = side, .a = {e4m3}, .b = {e4m3, Layout::column_major}, .d = {bf16}});
  ASSERT_GE(operation.workspace_bytes(arguments), side * side) << "the planner does not repack here; choose another A";
  EXPECT_TRUE(is_refused([&] { operation.run(arguments); }));
  EXPECT_NO_THROW(synchronize(gpu));
}

// Runs the test of ones in `count` new processes at once.
void expect_processes_to_succeed(int count, const std::filesystem::path& cache) {
  const ScopedVariable shared_cache("STILETTO_CACHE", cache.c_str());
  const ScopedVariable program("STILETTO_TEST_PROGRAM", std::filesystem::read_symlink("/proc/self/exe").c_str());
  const char* command = R"(unset GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX
                           "$STILETTO_TEST_PROGRAM" --gtest_filter=GemmOnGpu.OnesAddUp --gtest_color=no 2>&1)";
  std::vector<std::FILE*> processes(count);
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
  for (std::FILE*& process : processes) process = popen(command, "r");
  for (std::FILE* process : processes) {
    ASSERT_NE(process, nullptr);
    std::string output;
    for (int character = 0; (character = std::fgetc(process)) != EOF;) output += static_cast<char>(character);
    EXPECT_EQ(pclose(process), 0) << output;
    EXPECT_THAT(output, HasSubstr("[       OK ] GemmOnGpu.OnesAddUp"));
  }
}

TEST(GemmOnGpu, ProcessesShareACacheAndRepairIt) {
  SKIP_WITHOUT_GPU();
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  const fs::path& cache = folder.path();
  expect_processes_to_succeed(8, cache);

  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(cache))
    if (entry.is_regular_file()) entries.push_back(entry.path());
  EXPECT_FALSE(entries.empty());
  for (const fs::path& entry : entries) fs::resize_file(entry, 0);
  expect_processes_to_succeed(1, cache);
  for (const fs::path& entry : entries) EXPECT_GT(fs::file_size(entry), 0) << entry << " was not rebuilt";
}

}  // namespace
}  // namespace stiletto
