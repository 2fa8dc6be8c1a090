#pragma once

#include <vector>

namespace stiletto {

struct DeviceHeader {
  const char* path;  // As an #include names it: "gpu/kernels/ptx.cuh".
  const char* text;
};

// Every .cuh file of the project, embedded at build time.
const std::vector<DeviceHeader>& device_headers();

}  // namespace stiletto
