#include "runtime/memory.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "runtime/device.h"
#include "runtime/driver.h"
#include "runtime/fail.h"
#include "runtime/host.h"
#include "runtime/ownership.h"
#include "runtime/registry.h"

namespace stiletto {
namespace {

using cuda::driver;
using cuda::Result;

constexpr std::size_t alignment = 256;

std::string describe_bytes(std::size_t bytes) {
  constexpr std::array units = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units[unit]);
}

// Linux grants more than it has, and kills the process that then touches it. So we keep count, and refuse first.
std::shared_ptr<void> allocate_on_host(std::size_t bytes) {
  static std::atomic<std::size_t> bytes_in_use = 0;
  const std::size_t capacity = host_memory_bytes();
  void* data = nullptr;
  if (bytes <= capacity) {
    const bool fits = bytes_in_use.fetch_add(bytes) + bytes <= capacity;
    if (fits && posix_memalign(&data, alignment, bytes) == 0)
      return {data, [bytes](void* owned) {
                std::free(owned);
                bytes_in_use -= bytes;
              }};
    bytes_in_use -= bytes;
  }
  fail(Status::out_of_memory,
       "out of memory on the host: {} were asked for, and {} of its {} are already in use; use a smaller problem",
       describe_bytes(bytes), describe_bytes(bytes_in_use), describe_bytes(capacity));
}

// By GPU; null until first used.
Registry<int, CUmemPoolHandle_st*>& pools() {
  static Registry<int, CUmemPoolHandle_st*> all;
  return all;
}

// The driver's default pool returns its memory at every synchronisation, and its settings belong to the application.
// Ours keeps enough for the workspaces of a running program.
CUmemPoolHandle_st* pool_of(int gpu) {
  return pools().with(gpu, [&](CUmemPoolHandle_st*& pool) {
    if (pool != nullptr) return pool;
    const cuda::PoolProperties properties = {.device = gpu};
    driver().cuMemPoolCreate(&pool, &properties);
    std::uint64_t kept_bytes = gpu_properties(gpu).memory_bytes / 16;
    driver().cuMemPoolSetAttribute(pool, cuda::PoolAttribute::release_threshold, &kept_bytes);
    return pool;
  });
}

void release_pooled_memory(int gpu) {
  pools().with(gpu, [](CUmemPoolHandle_st* pool) {
    if (pool != nullptr) driver().cuMemPoolTrimTo(pool, 0);
  });
}

// `take` asks the driver for the memory.
template <class Take>
void* take_from_gpu(int gpu, std::size_t bytes, const Take& take) {
  const GpuScope scope(gpu);
  const cuda::RelaxedCapture relaxed;
  void* data = nullptr;
  // The driver calls a huge size invalid, and would let a capture record it.
  const bool could_fit = bytes <= static_cast<std::size_t>(gpu_properties(gpu).memory_bytes);
  Result result = could_fit ? take(&data) : Result::out_of_memory;
  if (could_fit && result == Result::out_of_memory) {
    release_pooled_memory(gpu);
    result = take(&data);
  }
  if (result == Result::out_of_memory) {
    std::size_t free = 0;
    std::size_t total = 0;
    driver().cuMemGetInfo(&free, &total);
    fail(Status::out_of_memory,
         "out of memory on GPU {}: {} were asked for, and {} of its {} are free; use a smaller problem", gpu,
         describe_bytes(bytes), describe_bytes(free), describe_bytes(total));
  }
  cuda::check(result, "allocating GPU memory");
  return data;
}

}  // namespace

std::shared_ptr<void> allocate(Device device, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  if (!device.is_cuda()) return allocate_on_host(bytes);
  const auto take = [&](void** data) { return driver().cuMemAlloc.unchecked(data, bytes); };
  void* data = take_from_gpu(device.index, bytes, take);
  return own_on_gpu(device.index, data, driver().cuMemFree);
}

std::shared_ptr<void> allocate_in_stream(Device device, std::size_t bytes, Stream stream) {
  if (bytes == 0 || !device.is_cuda()) return allocate(device, bytes);
  const auto take = [&](void** data) {
    return driver().cuMemAllocFromPoolAsync.unchecked(data, bytes, pool_of(device.index), stream);
  };
  void* data = take_from_gpu(device.index, bytes, take);
  return own_on_gpu(device.index, data, [stream](void* owned) { driver().cuMemFreeAsync(owned, stream); });
}

void copy_bytes(const void* from, Device from_device, void* to, Device to_device, std::size_t bytes) {
  if (bytes == 0) return;
  if (!from_device.is_cuda() && !to_device.is_cuda()) {
    std::memmove(to, from, bytes);
    return;
  }
  const Device copier = to_device.is_cuda() ? to_device : from_device;
  if (from_device != copier) synchronize(from_device);
  const GpuScope scope(copier.index);
  driver().cuMemcpy(to, from, bytes);
  synchronize(copier);  // A copy to a GPU may still be under way.
}

void fill_bytes(void* to, Device device, std::uint8_t value, std::size_t bytes) {
  if (bytes == 0) return;
  if (!device.is_cuda()) {
    std::memset(to, value, bytes);
    return;
  }
  const GpuScope scope(device.index);
  driver().cuMemsetD8(to, value, bytes);
  synchronize(device);
}

}  // namespace stiletto
