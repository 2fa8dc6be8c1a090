#include "runtime/tensor_map.h"

#include <span>

#include "runtime/driver.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

cuda::MapType map_type(int element_bytes) {
  switch (element_bytes) {
    case 1: return cuda::MapType::u8;
    case 2: return cuda::MapType::u16;
    case 4: return cuda::MapType::u32;
    case 8: return cuda::MapType::u64;
    default: fail(Status::invalid_argument, "tensor map: element_bytes is {}; use 1, 2, 4 or 8", element_bytes);
  }
}

cuda::MapSwizzle map_swizzle(int swizzle_bytes) {
  switch (swizzle_bytes) {
    case 0: return cuda::MapSwizzle::none;
    case 32: return cuda::MapSwizzle::bytes_32;
    case 64: return cuda::MapSwizzle::bytes_64;
    case 128: return cuda::MapSwizzle::bytes_128;
    default: fail(Status::invalid_argument, "tensor map: swizzle_bytes is {}; use 0, 32, 64 or 128", swizzle_bytes);
  }
}

// Drivers up to CUDA 13.1 can set a bit that is safe only for tensors that span 128 KiB or more.
void mend(TensorMap& map, int element_bytes, std::span<const std::uint64_t> extents, const std::uint64_t* strides,
          bool is_certain) {
  std::uint64_t span = extents[0] * element_bytes;
  for (std::size_t axis = 1; axis < extents.size(); ++axis) span += (extents[axis] - 1) * strides[axis - 1];
  if (cuda::driver().version <= 13010 && (!is_certain || span < std::uint64_t{128} * 1024))
    map.opaque[1] &= ~(u64{1} << 21);
}

}  // namespace

TensorMap encode_tensor_map(const void* data, const TensorMapShape& shape) {
  const cuda::MapType type = shape.rounds_to_tf32 ? cuda::MapType::tf32 : map_type(shape.element_bytes);
  const cuda::MapSwizzle swizzle = map_swizzle(shape.swizzle_bytes);
  const auto promotion = shape.fetches_256_bytes ? cuda::MapPromotion::bytes_256 : cuda::MapPromotion::bytes_128;
  const std::array<std::uint32_t, 4> box = {shape.box[0], shape.box[1], 1, 1}, steps = {1, 1, 1, 1};
  std::array<std::uint64_t, 4> extents = {shape.extents[0], shape.extents[1], shape.extents[2]};
  std::array<std::uint64_t, 3> strides = {shape.stride_bytes[0], shape.stride_bytes[1]};
  const auto* start = static_cast<const char*>(data);
  if (shape.window > 0) {
    extents = {extents[0], shape.window, extents[1] + 1, extents[2]};
    strides = {strides[0], strides[0], strides[1]};
    if (shape.starts_early) start -= shape.window * strides[0];
  } else if (shape.taps > 0) {
    extents = {extents[0], extents[1], shape.taps, extents[2]};
    strides = {strides[0], shape.tap_bytes, strides[1]};
  }
  const std::uint32_t rank = extents[3] > 0 ? 4 : 3;
  const cuda::Driver& driver = cuda::driver();
  TensorMap map = {};
  const cuda::Result result = driver.cuTensorMapEncodeTiled.unchecked(
      &map, type, rank, start, extents.data(), strides.data(), box.data(), steps.data(), cuda::MapInterleave::none,
      swizzle, promotion, cuda::MapFill::zeros);
  if (result != cuda::Result::success)
    fail(Status::device_failed,
         "the driver refused a tensor map of {}x{}x{} {}-byte elements at {}, with strides of {} and {} bytes, a {}x{} "
         "box and a {}-byte swizzle: {}",
         shape.extents[0], shape.extents[1], shape.extents[2], shape.element_bytes, data, shape.stride_bytes[0],
         shape.stride_bytes[1], box[0], box[1], shape.swizzle_bytes, driver.describe(result));

  mend(map, shape.element_bytes, {extents.data(), rank}, strides.data(), shape.window == 0);
  return map;
}

TensorMap encode_tensor_map(const void* data, const PixelMapShape& shape) {
  const cuda::MapType type = shape.rounds_to_tf32 ? cuda::MapType::tf32 : map_type(shape.element_bytes);
  const auto rank = static_cast<std::uint32_t>(shape.rank);
  TensorMap map = {};
  cuda::check(
      cuda::driver().cuTensorMapEncodeIm2col.unchecked(
          &map, type, rank, data, shape.extents.data(), shape.stride_bytes.data(), shape.lower.data(),
          shape.upper.data(), 128 / shape.element_bytes, shape.pixels, shape.steps.data(), cuda::MapInterleave::none,
          cuda::MapSwizzle::bytes_128, cuda::MapPromotion::bytes_128, cuda::MapFill::zeros),
      "describing a convolution's image to TMA");
  mend(map, shape.element_bytes, {shape.extents.data(), rank}, shape.stride_bytes.data(), true);
  return map;
}

}  // namespace stiletto
