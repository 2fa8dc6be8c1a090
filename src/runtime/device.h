#pragma once

#include <cstdint>
#include <string>

#include "stiletto/device.h"

namespace stiletto {

// All that the planner knows of a card. Plain data, so that planning needs no GPU.
struct GpuProperties {
  std::string name;
  int compute_capability = 0;  // 90 for Hopper.
  int sm_count = 0;
  int shared_bytes_per_block = 0;  // With opt-in.
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;
};

// Throws Status::unavailable, with the cause and its remedy, when there is no such GPU.
const GpuProperties& gpu_properties(int gpu);

// The driver's CUdevice for a GPU.
int driver_handle(int gpu);

// The published figures of an H100 SXM, for planning and compiling without one.
const GpuProperties& h100_properties();

// Why gpu_count() is 0, and what to do about it.
std::string why_no_gpu();

// Makes a context of `gpu` current on this thread until the scope ends: the caller's own if it is on that GPU, or
// else the primary one. Every call into the driver happens inside one.
class GpuScope {
 public:
  explicit GpuScope(int gpu);
  ~GpuScope();
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;

 private:
  bool pushed_ = false;
};

}  // namespace stiletto
