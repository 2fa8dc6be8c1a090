#include "runtime/device.h"

#include <array>
#include <mutex>
#include <vector>

#include "runtime/driver.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

using cuda::DeviceAttribute;
using cuda::driver;

GpuProperties query_properties(int handle) {
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    driver().cuDeviceGetAttribute(&value, which, handle);
    return value;
  };
  std::array<char, 256> name = {};
  driver().cuDeviceGetName(name.data(), name.size() - 1, handle);
  std::size_t memory_bytes = 0;
  driver().cuDeviceTotalMem(&memory_bytes, handle);
  return {.name = name.data(),
          .compute_capability = 10 * attribute(DeviceAttribute::compute_capability_major) +
                                attribute(DeviceAttribute::compute_capability_minor),
          .sm_count = attribute(DeviceAttribute::sm_count),
          .shared_bytes_per_block = attribute(DeviceAttribute::shared_bytes_with_opt_in),
          .l2_bytes = attribute(DeviceAttribute::l2_bytes),
          .memory_bytes = static_cast<std::int64_t>(memory_bytes)};
}

struct Gpu {
  int handle = 0;
  GpuProperties properties;
  std::mutex mutex;
  CUctx_st* context = nullptr;

  // Made on first use, since a context takes time and memory, and never released.
  CUctx_st* primary_context() {
    const std::lock_guard lock(mutex);
    if (context == nullptr) driver().cuDevicePrimaryCtxRetain(&context, handle);
    return context;
  }
};

std::vector<Gpu> find_gpus() {
  int count = 0;
  driver().cuDeviceGetCount(&count);
  std::vector<Gpu> found(count);
  for (int index = 0; index < count; ++index) {
    driver().cuDeviceGet(&found[index].handle, index);
    found[index].properties = query_properties(found[index].handle);
  }
  return found;
}

std::vector<Gpu>& gpus() {
  static auto& all = *new auto(find_gpus());  // Never destroyed, like the driver.
  return all;
}

Gpu& gpu_at(int index) {
  if (gpu_count() == 0) fail(Status::unavailable, "GPU {} cannot be used: {}", index, why_no_gpu());
  if (index < 0 || index >= gpu_count())
    fail(Status::unavailable, "there is no GPU {}; choose an index from 0 to {}", index, gpu_count() - 1);
  return gpus()[index];
}

}  // namespace

std::string why_no_gpu() {
  try {
    gpus();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

int gpu_count() noexcept {
  static const int count = why_no_gpu().empty() ? static_cast<int>(gpus().size()) : 0;
  return count;
}

Device default_device() noexcept { return gpu_count() > 0 ? Device::cuda() : Device::host(); }

void synchronize(Device device, Stream stream) {
  if (!device.is_cuda()) return;
  const GpuScope scope(device.index);
  driver().cuStreamSynchronize(stream);
}

const GpuProperties& gpu_properties(int gpu) { return gpu_at(gpu).properties; }

int driver_handle(int gpu) { return gpu_at(gpu).handle; }

const GpuProperties& h100_properties() {
  static const GpuProperties h100 = {.name = "NVIDIA H100 80GB HBM3",
                                     .compute_capability = 90,
                                     .sm_count = 132,
                                     .shared_bytes_per_block = 227 * 1024,
                                     .l2_bytes = std::int64_t{50} << 20,
                                     .memory_bytes = std::int64_t{80} << 30};
  return h100;
}

GpuScope::GpuScope(int gpu) {
  Gpu& wanted = gpu_at(gpu);
  CUctx_st* current = nullptr;
  driver().cuCtxGetCurrent(&current);
  if (current != nullptr) {
    int handle = 0;
    driver().cuCtxGetDevice(&handle);
    if (handle == wanted.handle) return;
  }
  driver().cuCtxPushCurrent(wanted.primary_context());
  pushed_ = true;
}

GpuScope::~GpuScope() {
  CUctx_st* popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent.unchecked(&popped);
}

}  // namespace stiletto
