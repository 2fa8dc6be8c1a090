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
  // Unless it is 0, the map has a fourth axis of this length, before axis 1 and with its stride. Moving a box part of
  // the way out of that window cuts off lines, so a box can end where a group does.
  std::uint32_t window = 0;
  // Axis 1 counts from one window before the tensor, since a store's coordinates may not be negative. Not for loads,
  // which touch the map's first address when they make up zeros.
  bool starts_early = false;
  // Unless it is 0, the map has a fourth axis of this length before axis 2, for the taps of a filter.
  std::uint64_t taps = 0, tap_bytes = 0;
};

// Images for TMA's im2col mode, innermost axis first: channels, one to three spatial axes, and the images. A load
// brings 128 bytes of channels for a run of pixels, which it takes from between the corners.
struct PixelMapShape {
  int element_bytes = 0;
  bool rounds_to_tf32 = false;
  int rank = 0, pixels = 0;
  std::array<std::uint64_t, 5> extents = {};
  std::array<std::uint64_t, 4> stride_bytes = {};
  std::array<std::uint32_t, 5> steps = {1, 1, 1, 1, 1};
  std::array<int, 3> lower = {}, upper = {};  // From the first place of each spatial axis, and from its last.
};

// Call inside a GpuScope.
TensorMap encode_tensor_map(const void* data, const TensorMapShape& shape);
TensorMap encode_tensor_map(const void* data, const PixelMapShape& shape);

}  // namespace stiletto
