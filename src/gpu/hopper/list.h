// Unrelated products of one kernel, in one launch. Each has its own arguments, and its own part of the grid.
//
// A short list travels in the kernel's arguments. A longer one lies in the workspace, where small kernels write it from
// their own arguments: unlike a copy from the host, that is recorded by value in a CUDA graph, and never waits.
#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "gpu/hopper/launch.h"

namespace stiletto::gpu {

struct ListMember {
  const HopperLaunch* launch;
  const Call* call;
};

// The forms of one kernel that serve lists. Each is loaded when it is first needed.
class HopperList {
 public:
  static std::size_t table_bytes(const HopperLaunch& launch, std::size_t count);
  static std::vector<KernelSource> sources(const HopperLaunch& launch, std::size_t count);

  void prepare(const HopperLaunch& launch, std::size_t count, const Target& target) const;
  // Prepares if need be. `table` has room for `table_bytes`.
  void enqueue(std::span<ListMember> members, void* table, const Target& target) const;

 private:
  mutable std::once_flag short_loaded_, long_loaded_;
  mutable Kernel short_kernel_, long_kernel_, table_writer_;
};

}  // namespace stiletto::gpu
