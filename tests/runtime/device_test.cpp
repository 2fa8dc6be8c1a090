#include <numeric>
#include <thread>

#include "runtime/cache.h"
#include "runtime/driver.h"
#include "runtime/fail.h"
#include "runtime/kernel.h"
#include "runtime/memory.h"
#include "runtime/processes.h"
#include "runtime/stream.h"
#include "runtime/tensor_map.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

constexpr Device gpu = Device::cuda();

std::vector<int> read_back(const std::shared_ptr<void>& memory, int count) {
  std::vector<int> values(count);
  copy_bytes(memory.get(), gpu, values.data(), Device::host(), count * sizeof(int));
  return values;
}

std::shared_ptr<void> zeros(int count) {
  auto memory = allocate(gpu, count * sizeof(int));
  fill_bytes(memory.get(), gpu, 0, count * sizeof(int));
  return memory;
}

CUctx_st* current_context() {
  CUctx_st* context = nullptr;
  cuda::driver().cuCtxGetCurrent(&context);
  return context;
}

TEST(Device, TheDefaultIsAGpuIfThereIsOne) {
  EXPECT_EQ(default_device().is_cuda(), gpu_count() > 0);
  EXPECT_EQ(why_no_gpu().empty(), gpu_count() > 0);
}

TEST(Device, AMissingGpuIsExplained) {
  const std::string remedy = gpu_count() > 0 ? "choose an index" : "driver";
  for (const int index : {-1, gpu_count()}) {
    const std::string name = fmt::format("GPU {}", index);
    EXPECT_TRUE(fails_with(Status::unavailable, {name, remedy}, [&] { gpu_properties(index); }));
    EXPECT_TRUE(fails_with(Status::unavailable, {name, remedy}, [&] { allocate(Device::cuda(index), 1); }));
    EXPECT_TRUE(fails_with(Status::unavailable, {name, remedy}, [&] { synchronize(Device::cuda(index)); }));
  }
}

TEST(Device, HiddenGpusAreExplained) {
  const bool has_driver = SharedLibrary::open(std::array<std::string, 1>{"libcuda.so.1"}).has_value();
  const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "-1");
  expect_in_new_process([&] {
    EXPECT_EQ(gpu_count(), 0);
    const char* cause = has_driver ? "NVIDIA driver" : "no NVIDIA driver was found";
    EXPECT_TRUE(fails_with(Status::unavailable, {cause}, [] { gpu_properties(0); }));
  });
}

TEST(Device, TheToolkitsStubIsExplained) {
  const std::array<std::string, 1> stub = {"/usr/local/cuda/lib64/stubs/libcuda.so"};
  if (!std::filesystem::exists(stub[0])) GTEST_SKIP() << stub[0] << " is not installed";
  expect_in_new_process([&] {
    EXPECT_TRUE(fails_with(Status::unavailable, {"stub, not a driver"},
                           [&] { return cuda::Driver(SharedLibrary::open(stub).value()); }));
  });
}

TEST(Gpu, AnH100IsAsThePlannerAssumes) {
  SKIP_WITHOUT_HOPPER();
  const GpuProperties& card = gpu_properties(0);
  EXPECT_EQ(card.shared_bytes_per_block, h100_properties().shared_bytes_per_block);
  if (card.name != h100_properties().name) return;
  EXPECT_EQ(card.sm_count, h100_properties().sm_count);
  EXPECT_EQ(card.l2_bytes, h100_properties().l2_bytes);
}

TEST(Gpu, AScopeLeavesTheThreadAsItFoundIt) {
  SKIP_WITHOUT_GPU();
  std::thread([] {
    {
      const GpuScope outer(0);
      CUctx_st* context = current_context();
      EXPECT_NE(context, nullptr);
      {
        const GpuScope inner(0);
      }
      EXPECT_EQ(current_context(), context);
    }
    EXPECT_EQ(current_context(), nullptr);
  }).join();
}

TEST(Memory, IsAlignedAndHoldsWhatWasWrittenOnHostAndGpu) {
  for (const Device device : {Device::host(), default_device()}) {
    EXPECT_EQ(allocate(device, 0), nullptr);
    EXPECT_EQ(allocate_in_stream(device, 0, nullptr), nullptr);
    const std::array buffers = {allocate(device, 5), allocate_in_stream(device, 5, nullptr)};
    for (const auto& buffer : buffers) EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.get()) % 256, 0U);
    std::string text = "abcde";
    copy_bytes(text.data(), Device::host(), buffers[0].get(), device, 5);
    copy_bytes(buffers[0].get(), device, buffers[1].get(), device, 5);
    fill_bytes(buffers[1].get(), device, 'x', 2);
    copy_bytes(buffers[1].get(), device, text.data(), Device::host(), 5);
    EXPECT_EQ(text, "xxcde");
  }
}

TEST(Memory, TooMuchOnAGpuIsExplainedAndDoesNoHarm) {
  SKIP_WITHOUT_GPU();
  for (const std::size_t bytes : {static_cast<std::size_t>(gpu_properties(0).memory_bytes), SIZE_MAX}) {
    EXPECT_TRUE(fails_with(Status::out_of_memory, {"GPU 0", "are free"}, [&] { allocate(gpu, bytes); }));
    EXPECT_TRUE(fails_with(Status::out_of_memory, {"GPU 0"}, [&] { allocate_in_stream(gpu, bytes, nullptr); }));
  }
  EXPECT_EQ(read_back(zeros(1), 1), std::vector{0});
}

const char* const probes = R"(
#include "runtime/tensor_map.cuh"
extern __shared__ __align__(1024) int shared[];

extern "C" __global__ void increment(int* out) { ++out[blockIdx.x * blockDim.x + threadIdx.x]; }

#if __CUDA_ARCH__ == 900
extern "C" __global__ void describe_launch(int* out) {
  asm volatile("griddepcontrol.wait;" ::: "memory");
  int cluster, shared_bytes;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster));
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
  const int facts[] = {int(gridDim.x), int(gridDim.y), int(gridDim.z), int(blockDim.x), cluster, shared_bytes};
  for (int index = 0; index < 6; ++index) out[index] = facts[index];
}

struct BoxArguments {
  stiletto::TensorMap map;
  int* out;
};

// Copies the 4x2 box at (4, 2, 1).
extern "C" __global__ void load_box(const __grid_constant__ BoxArguments arguments) {
  const auto box = unsigned(__cvta_generic_to_shared(shared));
  asm volatile(
      "{ .reg .pred done;\n"
      "mbarrier.init.shared.b64 [%1], 1;\n"
      "fence.proxy.async;\n"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 32;\n"
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4, %5}], [%1];\n"
      "waiting: mbarrier.try_wait.parity.shared.b64 done, [%1], 0;\n"
      "@!done bra waiting; }" ::"r"(box), "r"(box + 128), "l"(&arguments.map), "r"(4), "r"(2), "r"(1) : "memory");
  for (int index = 0; index < 8; ++index) arguments.out[index] = shared[index];
}
#endif
)";

TEST(Probes, Compile) {
  SKIP_WITHOUT_NVRTC();
  EXPECT_NE(compile({"load_box", probes, 90}).log.find("load_box"), std::string::npos);
}

// Every test has an empty cache, and sources that this process has never loaded.
class LaunchOnGpu : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    SKIP_WITHOUT_NVRTC();
  }

  KernelSource probe(const char* name) const {
    return {name, fmt::format("{}// {}", probes, folder.path().string()), gpu_properties(0).compute_capability};
  }

  void increment(void* counter, Stream stream) const {
    const Kernel kernel = Kernel::load(probe("increment"), 0, 1024);
    const GpuScope scope(0);
    kernel.launch({.threads = 1}, stream, static_cast<const void*>(&counter));
  }

  ScratchFolder folder;
  ScopedVariable variable{"STILETTO_CACHE", folder.path().c_str()};
};

TEST_F(LaunchOnGpu, ThreadsShareOneLoad) {
  const auto counter = zeros(1);
  const std::int64_t before = compilation_count();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread([&] { EXPECT_NO_THROW(increment(counter.get(), {})); });
  threads.clear();
  EXPECT_EQ(read_back(counter, 1), std::vector{4});
  EXPECT_EQ(compilation_count() - before, 1);
}

TEST_F(LaunchOnGpu, AnEntryThatTheDriverRejectsIsRebuilt) {
  KernelSource for_another_gpu = probe("increment");
  for_another_gpu.compute_capability = for_another_gpu.compute_capability == 90 ? 80 : 90;
  const std::string useless = compile(for_another_gpu).cubin;
  write_cache_entry(probe("increment"), useless);
  const auto counter = zeros(1);
  increment(counter.get(), nullptr);
  EXPECT_EQ(read_back(counter, 1), std::vector{1});
  EXPECT_TRUE(read_cache_entry(probe("increment")).value() != useless);
}

TEST_F(LaunchOnGpu, TheKernelSeesItsShape) {
  SKIP_WITHOUT_HOPPER();
  const int most_bytes = gpu_properties(0).shared_bytes_per_block;
  Kernel::load(probe("describe_launch"), 0, 1024);
  const Kernel kernel = Kernel::load(probe("describe_launch"), 0, most_bytes);
  Kernel::load(probe("describe_launch"), 0, 1024);  // Must not lower the limit.
  const auto out = zeros(6);
  const void* argument = out.get();
  const GpuScope scope(0);
  kernel.launch({{4, 3, 5}, 32, static_cast<unsigned>(most_bytes), 2, true}, {}, static_cast<const void*>(&argument));
  EXPECT_EQ(read_back(out, 6), (std::vector{4, 3, 5, 32, 2, most_bytes}));
}

TEST_F(LaunchOnGpu, MistakesAreExplained) {
  EXPECT_TRUE(fails_with(Status::device_failed, {"absent"}, [&] { Kernel::load(probe("absent"), 0); }));
  EXPECT_TRUE(fails_with(Status::device_failed, {"1000000 bytes"}, [&] { Kernel::load(probe("increment"), 0, 1e6); }));
  const GpuScope scope(0);
  const std::uint64_t null = 0;
  EXPECT_TRUE(fails_with(Status::device_failed, {"2048 threads"},
                         [&] { Kernel::load(probe("increment"), 0).launch({.threads = 2048}, {}, &null); }));
}

TEST_F(LaunchOnGpu, ATensorMapLoadsItsBoxWithZerosBeyondTheEdge) {
  SKIP_WITHOUT_HOPPER();
  std::array<int, 48> values = {};
  std::iota(values.begin(), values.end(), 0);
  const auto tensor = allocate(gpu, sizeof values);
  copy_bytes(values.data(), Device::host(), tensor.get(), gpu, sizeof values);
  const auto out = zeros(8);
  const GpuScope scope(0);
  TensorMapShape shape = {.element_bytes = 4, .extents = {7, 3, 2}, .stride_bytes = {32, 96}, .box = {4, 2}};
  const struct {
    TensorMap map;
    void* out;
  } arguments = {encode_tensor_map(tensor.get(), shape), out.get()};
  Kernel::load(probe("load_box"), 0, 256).launch({.threads = 1, .shared_bytes = 256}, nullptr, &arguments);
  EXPECT_EQ(read_back(out, 8), (std::vector{44, 45, 46, 0, 0, 0, 0, 0}));

  shape.stride_bytes[0] = 28;
  EXPECT_TRUE(fails_with(Status::device_failed, {"strides of 28"}, [&] { encode_tensor_map(tensor.get(), shape); }));
}

TEST(CaptureOnGpu, SurvivesTheFirstLoadAndTheFirstAllocations) {
  SKIP_WITHOUT_GPU();
  SKIP_WITHOUT_NVRTC();
  expect_in_new_process([] {
    const ScratchFolder folder;
    const ScopedVariable cache("STILETTO_CACHE", folder.path().c_str());
    const auto stream = make_stream(0);
    const auto counter = zeros(1);
    const CapturedGraph graph(0, stream.get(), [&] {
      allocate(gpu, 1 << 20);
      const auto workspace = allocate_in_stream(gpu, 1 << 20, stream.get());
      const Kernel kernel = Kernel::load({"increment", probes, gpu_properties(0).compute_capability}, 0, 1024);
      for (const void* target : {workspace.get(), counter.get()})
        kernel.launch({.threads = 1}, stream.get(), static_cast<const void*>(&target));
    });
    const double seconds = measure_seconds(0, stream.get(), [&] {
      for (int round = 0; round < 3; ++round) graph.replay(stream.get());
    });
    EXPECT_GT(seconds, 0);
    EXPECT_EQ(read_back(counter, 1), std::vector{3});
  });
}

TEST_F(LaunchOnGpu, AFailedCaptureLeavesTheStreamUsable) {
  const auto stream = make_stream(0);
  const auto counter = zeros(1);
  const auto enqueue = [&] {
    increment(counter.get(), stream.get());
    fail(Status::not_supported, "half way");
  };
  EXPECT_TRUE(fails_with(Status::not_supported, {"half way"}, [&] { return CapturedGraph(0, stream.get(), enqueue); }));
  increment(counter.get(), stream.get());
  synchronize(gpu, stream.get());
  EXPECT_EQ(read_back(counter, 1), std::vector{1});
}

}  // namespace
}  // namespace stiletto
