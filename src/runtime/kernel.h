#pragma once

#include <array>
#include <span>

#include "runtime/compiler.h"
#include "stiletto/device.h"

struct CUkern_st;

namespace stiletto {

struct LaunchShape {
  std::array<unsigned, 3> grid = {1, 1, 1};
  unsigned threads = 0;
  unsigned shared_bytes = 0;  // Dynamic.
  unsigned cluster = 1;       // Blocks per cluster, along the grid's x.
  bool pdl = false;
};

// A handle to loaded code. Kernels are never unloaded, because CUDA graphs hold them.
class Kernel {
 public:
  Kernel() = default;

  // From this process's memory, or else the disk cache, or else the compiler. Threads that ask for one source share
  // one compilation. Works during graph capture. `shared_bytes` is the most that a launch will ask for.
  static Kernel load(const KernelSource& source, int gpu, unsigned shared_bytes = 0);

  // Every kernel takes one struct by value, which `argument` points to. Call inside a GpuScope.
  void launch(const LaunchShape& shape, Stream stream, const void* argument) const;

 private:
  CUkern_st* handle_ = nullptr;
};

// Puts the sources in the disk cache, compiling the missing ones on all cores. Needs no GPU.
void precompile(std::span<const KernelSource> sources);

}  // namespace stiletto
