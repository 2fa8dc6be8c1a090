// NVRTC, without any cache.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stiletto {

// C++20 that defines one `extern "C" __global__` function. It may include the project's .cuh files and nothing else.
// Functions without an annotation are device functions.
struct KernelSource {
  std::string name;  // Of that function.
  std::string text;
  int compute_capability = 0;  // 90 compiles for sm_90a.
};

struct CompiledKernel {
  std::string cubin;
  std::string ptx;
  std::string log;  // Includes ptxas's report.
  int registers = 0;
  int local_bytes = 0;            // Stack frame and spills.
  bool serialises_wgmma = false;  // ptxas gave up on asynchronous wgmma, or added waits or fences of its own.
};

// Threads may compile at the same time.
CompiledKernel compile(const KernelSource& source);

// The options that shape the code. They are known without loading NVRTC.
std::vector<std::string> compiler_options(int compute_capability);

// How often this process has run the compiler.
std::int64_t compilation_count();

// Such as "13.0"; nothing when NVRTC is not installed.
std::optional<std::string> nvrtc_version();

}  // namespace stiletto
