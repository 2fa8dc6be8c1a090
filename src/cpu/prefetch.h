#pragma once

#include <cstdint>

namespace stiletto::cpu {

// Unlike a pointer, it may lie outside the array.
inline std::uintptr_t address_of(const void* data, std::int64_t bytes = 0) {
  return reinterpret_cast<std::uintptr_t>(data) + bytes;
}

// Asks for so many bytes to be brought into the L2 cache.
[[gnu::always_inline]] inline void prefetch(std::uintptr_t start, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes; done += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + done), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    asm volatile("");                                                       // GCC deletes a loop that only prefetches.
  }
}

}  // namespace stiletto::cpu
