#pragma once

#include <array>
#include <cstdint>

#include "runtime/tensor_map.cuh"

namespace stiletto {

// A three-dimensional tensor as TMA sees it, innermost axis first. The address and the strides are multiples of 16.
struct TensorMapShape {
  int element_bytes = 0;
  std::array<std::uint64_t, 3> extents = {};
  std::array<std::uint64_t, 2> stride_bytes = {};  // Of axes 1 and 2.
  std::array<std::uint32_t, 2> box = {};           // Along axes 0 and 1; always 1 along axis 2.
  int swizzle_bytes = 0;                           // 0, 32, 64 or 128.
  bool fetches_256_bytes = false;                  // Into L2 at a time, instead of 128.
  bool rounds_to_tf32 = false;                     // F32, on its way to shared memory.
  // Gives the map a fourth axis, before axis 1 and with its stride, which is only as long as a box. Starting a box part
  // of the way along that cuts off its last lines, so a box can end where a group does. Axis 1 then counts from one box
  // before the tensor.
  bool has_window = false;
};

// Call inside a GpuScope.
TensorMap encode_tensor_map(const void* data, const TensorMapShape& shape);

}  // namespace stiletto
