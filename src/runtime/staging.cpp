#include "runtime/staging.h"

#include <sys/mman.h>

#include <atomic>

#include "runtime/device.h"
#include "runtime/driver.h"

namespace stiletto {
namespace {

constexpr std::size_t least_staged_bytes = 8 << 20, staging_bytes = 128 << 20;

// The pages are ours and not the driver's, so they outlive any context. If they cannot be locked they are only slower.
void* make_staging_block(int gpu) {
  constexpr unsigned for_all_contexts = 1;
  const GpuScope scope(gpu);
  const cuda::RelaxedCapture relaxed;
  void* block = mmap(nullptr, staging_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  cuda::driver().cuMemHostRegister.unchecked(block, staging_bytes, for_all_contexts);
  return block;
}

}  // namespace

std::shared_ptr<void> borrow_staging_memory(int gpu, std::size_t bytes) {
  if (bytes < least_staged_bytes || bytes > staging_bytes) return nullptr;
  static void* const block = make_staging_block(gpu);
  static std::atomic<bool> is_lent = false;
  if (block == nullptr || is_lent.exchange(true)) return nullptr;
  return {block, [](void* /*returned*/) { is_lent = false; }};
}

}  // namespace stiletto
