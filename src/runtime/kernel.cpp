#include "runtime/kernel.h"

#include <iterator>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cache.h"
#include "runtime/device.h"
#include "runtime/driver.h"
#include "runtime/fail.h"
#include "runtime/registry.h"
#include "runtime/threads.h"

namespace stiletto {
namespace {

using cuda::driver;
using cuda::LaunchAttribute;
using cuda::Result;

Result try_to_load(const std::string& cubin, const std::string& name, CUkern_st*& kernel) {
  CUlib_st* library = nullptr;
  Result result =
      driver().cuLibraryLoadData.unchecked(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (result != Result::success) return result;
  result = driver().cuLibraryGetKernel.unchecked(&kernel, library, name.c_str());
  // The driver is lazy: only this puts the code on the GPU, which would otherwise stall the first launch.
  CUfunc_st* function = nullptr;
  if (result == Result::success) result = driver().cuKernelGetFunction.unchecked(&function, kernel);
  if (result != Result::success) driver().cuLibraryUnload.unchecked(library);
  return result;
}

CUkern_st* load_from_cache(const KernelSource& source, int gpu) {
  const GpuScope scope(gpu);
  const cuda::RelaxedCapture relaxed;
  CUkern_st* kernel = nullptr;
  Result result = try_to_load(cached_cubin(source), source.name, kernel);
  // The entry may be the work of a newer NVRTC than this driver understands.
  if (result != Result::success && result != Result::out_of_memory && nvrtc_version())
    result = try_to_load(rebuild_cubin(source), source.name, kernel);
  if (result == Result::out_of_memory) cuda::check(result, "loading a kernel");
  if (result != Result::success)
    fail(Status::device_failed,
         "the driver for CUDA {}.{} could not load {}, compiled for sm_{}, on GPU {}: {}; it needs an NVRTC whose "
         "major version is no newer than its own, and found {}",
         driver().version / 1000, driver().version % 1000 / 10, source.name, source.compute_capability, gpu,
         driver().describe(result), nvrtc_version().value_or("none"));
  return kernel;
}

void allow_shared_bytes(CUkern_st* kernel, const std::string& name, int gpu, unsigned bytes) {
  const GpuScope scope(gpu);
  const cuda::RelaxedCapture relaxed;
  const Result result = driver().cuKernelSetAttribute.unchecked(cuda::FunctionAttribute::dynamic_shared_bytes,
                                                                static_cast<int>(bytes), kernel, driver_handle(gpu));
  if (result != Result::success)
    fail(Status::device_failed,
         "{} cannot have {} bytes of dynamic shared memory: {}; GPU {} offers {}, static shared memory included", name,
         bytes, driver().describe(result), gpu, gpu_properties(gpu).shared_bytes_per_block);
}

struct LoadedKernel {
  CUkern_st* handle = nullptr;
  unsigned shared_bytes = 0;
};

}  // namespace

Kernel Kernel::load(const KernelSource& source, int gpu, unsigned shared_bytes) {
  static Registry<std::pair<std::string, int>, LoadedKernel> loaded_kernels;
  Kernel kernel;
  kernel.handle_ = loaded_kernels.with({cache_key(source), gpu}, [&](LoadedKernel& loaded) {
    if (loaded.handle == nullptr) loaded.handle = load_from_cache(source, gpu);
    if (shared_bytes > loaded.shared_bytes) {
      allow_shared_bytes(loaded.handle, source.name, gpu, shared_bytes);
      loaded.shared_bytes = shared_bytes;
    }
    return loaded.handle;
  });
  return kernel;
}

void Kernel::launch(const LaunchShape& shape, Stream stream, const void* argument) const {
  std::array<LaunchAttribute, 2> attributes = {};
  unsigned count = 0;
  if (shape.cluster > 1) attributes[count++] = {LaunchAttribute::Id::cluster_shape, {shape.cluster, 1, 1}};
  if (shape.pdl) attributes[count++] = {LaunchAttribute::Id::pdl, {1}};
  const cuda::LaunchConfig config = {.grid = shape.grid,
                                     .block = {shape.threads, 1, 1},
                                     .shared_bytes = shape.shared_bytes,
                                     .stream = stream,
                                     .attributes = attributes.data(),
                                     .attribute_count = count};
  void* parameter = const_cast<void*>(argument);  // The driver only copies it.
  // The driver takes a library's kernel in place of a function, and finds the stream's context itself.
  const Result result =
      driver().cuLaunchKernelEx.unchecked(&config, reinterpret_cast<CUfunc_st*>(handle_), &parameter, nullptr);
  if (result == Result::success) return;
  const std::string action =
      fmt::format("launching {}x{}x{} blocks of {} threads and {} shared bytes, in clusters of {},", shape.grid[0],
                  shape.grid[1], shape.grid[2], shape.threads, shape.shared_bytes, shape.cluster);
  cuda::check(result, action.c_str());
}

void precompile(std::span<const KernelSource> sources) {
  // A repeated source would keep a core waiting for the first of its kind.
  std::set<std::string> keys;
  std::vector<const KernelSource*> distinct;
  for (const KernelSource& source : sources)
    if (keys.insert(cache_key(source)).second) distinct.push_back(&source);
  parallel_for(std::ssize(distinct), [&](std::int64_t index) { cached_cubin(*distinct[index]); });
}

}  // namespace stiletto
