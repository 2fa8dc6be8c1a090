// The ways to share K among blocks: right, repeatable, and never waiting for a block that cannot start.
#include <gmock/gmock.h>

#include <chrono>
#include <memory>
#include <vector>

#include "gemm/trials.h"
#include "library/naming.h"
#include "runtime/kernel.h"
#include "runtime/stream.h"
#include "support/gpu.h"

namespace stiletto {
namespace {

using enum DataType;

constexpr Device gpu = Device::cuda();
constexpr SplitK splits[] = {SplitK::serial, SplitK::parallel, SplitK::stream};

// The best, the worst and the middle one of the operations with that split.
std::vector<Operation> spread_of(const GemmProblem& problem, SplitK split) {
  const Operation best(problem, {.split_k = split});  // Says why, if there is none.
  const std::vector<Operation> all = Manifest(problem, {.split_k = split}).operations();
  for (const Operation& operation : all)
    EXPECT_EQ(name_of(operation.kernel().split_k), name_of(uses_hopper_engine() ? split : SplitK::parallel))
        << operation.name();
  return {best, all[all.size() / 2], all.back()};
}

TEST(SplitKOnGpu, IsRightWithEpiloguesRaggedEdgesAndBatches) {
  SKIP_WITHOUT_GPU();
  const GemmCase cases[] = {
      {.problem = {.m = 13,
                   .n = 1001,
                   .k = 2500,
                   .batch_count = 2,
                   .a = bf16_rows,
                   .b = bf16_columns,
                   .c = Operand{f32},
                   .d = {bf16},
                   .epilogue = "relu(acc + bias) * v",
                   .inputs = {{"bias", bf16, InputShape::per_column}, {"v", f32, InputShape::per_row}}},
       .alpha = 0.5,
       .beta = -2,
       .spacing = Spacing::padded},
      {.problem = {.m = 150,
                   .n = 520,
                   .k = 3000,
                   .a = blockwise_a,
                   .b = blockwise_b,
                   .d = {bf16},
                   .epilogue = "gelu_tanh(acc) + residual",
                   .inputs = {{"residual", bf16, InputShape::full}}},
       .alpha = 1.0 / 64,
       .numbers = Numbers::gaussian,
       .spacing = Spacing::padded},
      {.problem = {.m = 701,
                   .n = 37,
                   .k = 2101,
                   .batch_count = 3,
                   .a = {f16, Layout::column_major},
                   .b = {f16},
                   .c = Operand{f32, Layout::column_major},
                   .d = {f32, Layout::column_major}},
       .beta = 1,
       .spacing = Spacing::odd,
       .d_is_c = true}};
  Trials trials;
  for (const GemmCase& gemm : cases)
    for (const SplitK split : splits) trials.add(gemm, spread_of(gemm.problem, split));
  trials.expect_right_and_repeatable();
}

// Each launch adds its result to D, so one wrong launch spoils the total.
TEST(SplitKOnGpu, AThinProblemFinishesAThousandTimes) {
  SKIP_WITHOUT_GPU();
  Trials trials;
  for (const Operand& weights : {Operand{f16, Layout::column_major},
                                 Operand{s4, Layout::column_major, BlockScales{{128, 1}, Layout::row_major, f16}}}) {
    const GemmProblem problem = {.m = 8, .n = 1280, .k = 4096, .a = {f16}, .b = weights, .c = Operand{f32}};
    std::vector<Operation> operations;
    for (const SplitK split : splits) {
      // Every kind serves F16 weights, and at least one serves any.
      if (weights.scales && Manifest(problem, {.split_k = split}).operations().empty()) continue;
      for (const Operation& operation : spread_of(problem, split)) operations.push_back(operation);
    }
    trials.add({.problem = problem, .beta = 1, .d_is_c = true}, operations);
  }
  trials.for_each([](const Operation& operation, GemmTensors& tensors) {
    const GemmArguments& originals = tensors.originals();
    for (const TensorView& ones : {originals.a.data, originals.b.data, originals.b.scales.value_or(originals.a.data)})
      fill(ones, Distribution::constant(1));
    fill(*originals.c, Distribution::constant(0));
    tensors.upload_inputs();
    tensors.reset_output();
    for (int launch = 0; launch < 1000; ++launch) operation.run(tensors.arguments());
    EXPECT_THAT(read_values(tensors.result()), testing::Each(1000 * 4096));
  });
}

const KernelSource occupier_source = {"occupy", R"(
struct Signals { unsigned started, stop, timed_out; };
unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
extern "C" __global__ void occupy(volatile Signals* signals) {
  atomicAdd(const_cast<unsigned*>(&signals->started), 1);
  const unsigned long long start = nanoseconds();
  while (signals->stop == 0)
    if (nanoseconds() - start > 500'000'000) {
      signals->timed_out = 1;
      return;
    }
})",
                                      90};

// Holds most SMs, by their shared memory, until it is released or half a second has passed. It comes in clusters, so
// that the SMs which it leaves lie together and can take a cluster too.
class Occupier {
 public:
  void hold() {
    constexpr unsigned cluster = 8, free_clusters = 4;
    const unsigned blocks = (gpu_properties(0).sm_count / cluster - free_clusters) * cluster;
    const Signals none;
    copy_bytes(&none, Device::host(), signals(), gpu, sizeof none);
    const GpuScope scope(0);
    const Signals* argument = signals();
    kernel_.launch({.grid = {blocks, 1, 1}, .threads = 1, .shared_bytes = shared_bytes_, .cluster = cluster},
                   stream_.get(), static_cast<const void*>(&argument));
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (read().started < blocks)
      ASSERT_TRUE(std::chrono::steady_clock::now() < deadline) << "the occupier did not start";
  }

  // Whether it was still there.
  bool release() {
    const unsigned stop = 1;
    copy_bytes(&stop, Device::host(), &signals()->stop, gpu, sizeof stop);
    synchronize(gpu, stream_.get());
    return read().timed_out == 0;
  }

 private:
  struct Signals {
    unsigned started = 0, stop = 0, timed_out = 0;
  };

  Signals* signals() const { return static_cast<Signals*>(memory_.get()); }
  Signals read() const {
    Signals now;
    copy_bytes(signals(), gpu, &now, Device::host(), sizeof now);
    return now;
  }

  unsigned shared_bytes_ = gpu_properties(0).shared_bytes_per_block;
  Kernel kernel_ = Kernel::load(occupier_source, 0, shared_bytes_);
  std::shared_ptr<CUstream_st> stream_ = make_stream(0);
  std::shared_ptr<void> memory_ = allocate(gpu, sizeof(Signals));
};

TEST(Occupier, Compiles) {
  SKIP_WITHOUT_NVRTC();
  EXPECT_FALSE(compile(occupier_source).cubin.empty());
}

TEST(SplitKOnGpu, FinishesWhileAnotherStreamHoldsMostSms) {
  SKIP_WITHOUT_HOPPER();
  Trials trials;
  for (const std::int64_t m : {16, 520}) {
    const GemmProblem problem = {.m = m, .n = 4608, .k = 2048, .a = bf16_rows, .b = bf16_columns, .d = {bf16}};
    std::vector<Operation> operations = {Operation(problem, {.split_k = SplitK::none})};
    for (const SplitK split : splits) operations.emplace_back(problem, PlanOptions{.split_k = split});
    trials.add({problem}, operations);
  }
  Occupier occupier;
  const auto stream = make_stream(0);
  trials.for_each([&](const Operation& operation, GemmTensors& tensors) {
    // Loading and allocating may wait for the whole card, so they come first.
    const std::size_t bytes = operation.workspace_bytes(tensors.arguments());
    const std::shared_ptr<void> workspace = allocate(gpu, bytes);
    const auto result = [&] {
      operation.run(tensors.arguments(), stream.get(), {workspace.get(), bytes});
      synchronize(gpu, stream.get());
      return bytes_of(tensors.arguments().d);
    };
    const std::string alone = result();
    tensors.reset_output();
    occupier.hold();
    const std::string crowded = result();
    EXPECT_TRUE(occupier.release()) << "it finished only after the other kernel had given up";
    EXPECT_TRUE(crowded == alone);
  });
}

}  // namespace
}  // namespace stiletto
