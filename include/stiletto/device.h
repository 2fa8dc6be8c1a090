#pragma once

struct CUstream_st;

namespace stiletto {

// Where memory lives: on the host, or on one CUDA GPU.
struct Device {
  enum class Kind { host, cuda };

  Kind kind = Kind::host;
  int index = 0;

  static constexpr Device host() { return {}; }
  static constexpr Device cuda(int gpu = 0) { return {Kind::cuda, gpu}; }

  constexpr bool is_cuda() const { return kind == Kind::cuda; }
  bool operator==(const Device&) const = default;
};

// The same type as cudaStream_t and CUstream. Null is the default stream.
using Stream = CUstream_st*;

// The number of GPUs that can be used; 0 without a driver.
int gpu_count() noexcept;

// GPU 0 if there is one, or else the host.
Device default_device() noexcept;

// Waits for the work queued on `stream`. Does nothing for the host.
void synchronize(Device device, Stream stream = nullptr);

}  // namespace stiletto
