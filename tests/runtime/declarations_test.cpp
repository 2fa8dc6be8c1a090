#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>

#include "runtime/driver.h"
#include "runtime/nvrtc.h"
#include "support/signatures.h"

#if __has_include(<cudaTypedefs.h>) && __has_include(<nvrtc.h>)
#include <cudaTypedefs.h>
#include <nvrtc.h>
#endif

#if CUDA_VERSION >= 12000

namespace stiletto {

template <>
inline constexpr bool stands_for<void*, CUdeviceptr> = true;
template <>
inline constexpr bool stands_for<const void*, CUdeviceptr> = true;
template <>
inline constexpr bool stands_for<TensorMap, CUtensorMap> = true;
template <>
inline constexpr bool stands_for<cuda::PoolProperties, CUmemPoolProps> = true;
template <>
inline constexpr bool stands_for<cuda::LaunchConfig, CUlaunchConfig> = true;
template <>
inline constexpr bool stands_for<nvrtc::Program*, nvrtcProgram> = true;

namespace {

using namespace cuda;

static_assert(!is_called_alike<int (*)(int*), int (*)(long*)> && !is_called_alike<int (*)(int), int (*)(int, int)>);

TEST(Declarations, DriverFunctionsMatch) {
#define CHECK_FUNCTION(name, since, ...) \
  EXPECT_LE(since, api_version);         \
  EXPECT_TRUE((is_called_alike<Result (*)(__VA_ARGS__), PFN_##name##_v##since>));
  STILETTO_DRIVER_ENTRY_POINTS(CHECK_FUNCTION)
#undef CHECK_FUNCTION
  EXPECT_TRUE((is_called_alike<GetProcAddress*, PFN_cuGetProcAddress_v12000>));
}

TEST(Declarations, NvrtcMatches) {
#define CHECK_FUNCTION(name, ...) EXPECT_TRUE((is_called_alike<decltype(nvrtc::Library::name), decltype(&(name))>));
  CHECK_FUNCTION(nvrtcGetErrorString, Result)
  STILETTO_NVRTC_ENTRY_POINTS(CHECK_FUNCTION)
#undef CHECK_FUNCTION
  EXPECT_EQ(static_cast<int>(nvrtc::Result::success), NVRTC_SUCCESS);
}

TEST(Declarations, DriverConstantsMatch) {
#define EXPECT_SAME(ours, theirs) EXPECT_EQ(static_cast<int>(ours), theirs)
  EXPECT_SAME(Result::success, CUDA_SUCCESS);
  EXPECT_SAME(Result::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_SAME(Result::not_initialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_SAME(Result::stub_library, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_SAME(Result::no_device, CUDA_ERROR_NO_DEVICE);
  EXPECT_SAME(DeviceAttribute::sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_SAME(DeviceAttribute::l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  EXPECT_SAME(DeviceAttribute::compute_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_SAME(DeviceAttribute::compute_capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_SAME(DeviceAttribute::shared_bytes_with_opt_in, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_SAME(FunctionAttribute::dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_SAME(PoolAttribute::release_threshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  EXPECT_SAME(CaptureMode::this_thread, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  EXPECT_SAME(CaptureMode::relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_SAME(MapType::u8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
  EXPECT_SAME(MapType::u16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
  EXPECT_SAME(MapType::u32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
  EXPECT_SAME(MapType::u64, CU_TENSOR_MAP_DATA_TYPE_UINT64);
  EXPECT_SAME(MapInterleave::none, CU_TENSOR_MAP_INTERLEAVE_NONE);
  EXPECT_SAME(MapSwizzle::none, CU_TENSOR_MAP_SWIZZLE_NONE);
  EXPECT_SAME(MapSwizzle::bytes_32, CU_TENSOR_MAP_SWIZZLE_32B);
  EXPECT_SAME(MapSwizzle::bytes_64, CU_TENSOR_MAP_SWIZZLE_64B);
  EXPECT_SAME(MapSwizzle::bytes_128, CU_TENSOR_MAP_SWIZZLE_128B);
  EXPECT_SAME(MapPromotion::bytes_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
  EXPECT_SAME(MapPromotion::bytes_256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  EXPECT_SAME(MapFill::zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  EXPECT_SAME(LaunchAttribute::Id::ignore, CU_LAUNCH_ATTRIBUTE_IGNORE);
  EXPECT_SAME(LaunchAttribute::Id::cluster_shape, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  EXPECT_SAME(LaunchAttribute::Id::pdl, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_SAME(non_blocking_stream, CU_STREAM_NON_BLOCKING);
#undef EXPECT_SAME
}

template <class Theirs, class Ours>
Theirs as_the_driver_sees(const Ours& ours) {
  static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) >= alignof(Theirs));
  Theirs theirs;
  std::memcpy(&theirs, static_cast<const void*>(&ours), sizeof theirs);
  return theirs;
}

TEST(Declarations, DriverStructsMatch) {
  as_the_driver_sees<CUtensorMap>(TensorMap{});

  const auto pool = as_the_driver_sees<CUmemPoolProps>(PoolProperties{.device = 5});
  EXPECT_EQ(pool.allocType, CU_MEM_ALLOCATION_TYPE_PINNED);
  EXPECT_EQ(pool.handleTypes, CU_MEM_HANDLE_TYPE_NONE);
  EXPECT_EQ(pool.location.type, CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT_EQ(pool.location.id, 5);

  const auto attribute = as_the_driver_sees<CUlaunchAttribute>(LaunchAttribute{LaunchAttribute::Id::pdl, {7, 8, 9}});
  EXPECT_EQ(attribute.id, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_EQ(attribute.value.programmaticStreamSerializationAllowed, 7);
  const auto [x, y, z] = attribute.value.clusterDim;
  EXPECT_EQ((std::array{x, y, z}), (std::array{7U, 8U, 9U}));

  as_the_driver_sees<CUlaunchConfig>(LaunchConfig{});
  EXPECT_EQ(offsetof(LaunchConfig, grid), offsetof(CUlaunchConfig, gridDimX));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
}

}  // namespace
}  // namespace stiletto

#else

TEST(Declarations, MatchNvidiasHeaders) { GTEST_SKIP() << "the headers of CUDA 12 or later are not installed"; }

#endif
