// The part of the CUDA driver that Stiletto uses, declared here so that it builds without CUDA and runs without a
// driver. A test holds every declaration against NVIDIA's headers. A device address is a void* here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "runtime/shared_library.h"
#include "runtime/tensor_map.cuh"
#include "stiletto/device.h"

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUkern_st;
struct CUlib_st;
struct CUmemPoolHandle_st;
struct CUuuid_st;

namespace stiletto::cuda {

// Entry points are resolved as they were in this version, since later ones change some signatures.
inline constexpr int api_version = 12000;

enum class Result {
  success = 0,
  out_of_memory = 2,
  not_initialized = 3,
  stub_library = 34,
  no_device = 100,
};

enum class DeviceAttribute {
  sm_count = 16,
  l2_bytes = 38,
  compute_capability_major = 75,
  compute_capability_minor = 76,
  shared_bytes_with_opt_in = 97,
};

enum class FunctionAttribute { dynamic_shared_bytes = 8 };
enum class PoolAttribute { release_threshold = 4 };
enum class CaptureMode { this_thread = 1, relaxed = 2 };
enum class MapType { u8 = 0, u16 = 1, u32 = 2, u64 = 4, tf32 = 11 };
enum class MapInterleave { none = 0 };
enum class MapSwizzle { none = 0, bytes_32 = 1, bytes_64 = 2, bytes_128 = 3 };
enum class MapPromotion { bytes_128 = 2, bytes_256 = 3 };
enum class MapFill { zeros = 0 };

inline constexpr unsigned non_blocking_stream = 1;

struct PoolProperties {
  int allocation_type = 1;  // Pinned.
  int handle_types = 0;
  int location_type = 1;  // A device.
  int device = 0;
  std::array<std::uint64_t, 9> defaults = {};
};

struct LaunchAttribute {
  enum class Id { ignore = 0, cluster_shape = 4, pdl = 6 };

  Id id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// Name, the version that gave it this signature, parameters.
#define STILETTO_DRIVER_ENTRY_POINTS(X)                                                                              \
  X(cuGetErrorName, 6000, Result, const char**)                                                                      \
  X(cuGetErrorString, 6000, Result, const char**)                                                                    \
  X(cuInit, 2000, unsigned)                                                                                          \
  X(cuDriverGetVersion, 2020, int*)                                                                                  \
  X(cuDeviceGetCount, 2000, int*)                                                                                    \
  X(cuDeviceGet, 2000, int*, int)                                                                                    \
  X(cuDeviceGetName, 2000, char*, int, int)                                                                          \
  X(cuDeviceGetUuid, 11040, CUuuid_st*, int)                                                                         \
  X(cuDeviceGetAttribute, 2000, int*, DeviceAttribute, int)                                                          \
  X(cuDeviceTotalMem, 3020, std::size_t*, int)                                                                       \
  X(cuDevicePrimaryCtxRetain, 7000, CUctx_st**, int)                                                                 \
  X(cuCtxGetCurrent, 4000, CUctx_st**)                                                                               \
  X(cuCtxGetDevice, 2000, int*)                                                                                      \
  X(cuCtxPushCurrent, 4000, CUctx_st*)                                                                               \
  X(cuCtxPopCurrent, 4000, CUctx_st**)                                                                               \
  X(cuMemGetInfo, 3020, std::size_t*, std::size_t*)                                                                  \
  X(cuMemAlloc, 3020, void**, std::size_t)                                                                           \
  X(cuMemFree, 3020, void*)                                                                                          \
  X(cuMemcpy, 4000, void*, const void*, std::size_t)                                                                 \
  X(cuMemsetD8, 3020, void*, unsigned char, std::size_t)                                                             \
  X(cuMemHostRegister, 6050, void*, std::size_t, unsigned)                                                           \
  X(cuMemPoolCreate, 11020, CUmemPoolHandle_st**, const PoolProperties*)                                             \
  X(cuMemPoolSetAttribute, 11020, CUmemPoolHandle_st*, PoolAttribute, void*)                                         \
  X(cuMemPoolTrimTo, 11020, CUmemPoolHandle_st*, std::size_t)                                                        \
  X(cuMemAllocFromPoolAsync, 11020, void**, std::size_t, CUmemPoolHandle_st*, Stream)                                \
  X(cuMemFreeAsync, 11020, void*, Stream)                                                                            \
  X(cuStreamCreate, 2000, Stream*, unsigned)                                                                         \
  X(cuStreamDestroy, 4000, Stream)                                                                                   \
  X(cuStreamSynchronize, 2000, Stream)                                                                               \
  X(cuStreamBeginCapture, 10010, Stream, CaptureMode)                                                                \
  X(cuStreamEndCapture, 10000, Stream, CUgraph_st**)                                                                 \
  X(cuThreadExchangeStreamCaptureMode, 10010, CaptureMode*)                                                          \
  X(cuGraphInstantiateWithFlags, 11040, CUgraphExec_st**, CUgraph_st*, unsigned long long)                           \
  X(cuGraphLaunch, 10000, CUgraphExec_st*, Stream)                                                                   \
  X(cuGraphDestroy, 10000, CUgraph_st*)                                                                              \
  X(cuGraphExecDestroy, 10000, CUgraphExec_st*)                                                                      \
  X(cuEventCreate, 2000, CUevent_st**, unsigned)                                                                     \
  X(cuEventRecord, 2000, CUevent_st*, Stream)                                                                        \
  X(cuEventSynchronize, 2000, CUevent_st*)                                                                           \
  X(cuEventElapsedTime, 2000, float*, CUevent_st*, CUevent_st*)                                                      \
  X(cuEventDestroy, 4000, CUevent_st*)                                                                               \
  X(cuLibraryLoadData, 12000, CUlib_st**, const void*, int*, void**, unsigned, int*, void**, unsigned)               \
  X(cuLibraryUnload, 12000, CUlib_st*)                                                                               \
  X(cuLibraryGetKernel, 12000, CUkern_st**, CUlib_st*, const char*)                                                  \
  X(cuKernelGetFunction, 12000, CUfunc_st**, CUkern_st*)                                                             \
  X(cuKernelSetAttribute, 12000, FunctionAttribute, int, CUkern_st*, int)                                            \
  X(cuLaunchKernelEx, 11060, const LaunchConfig*, CUfunc_st*, void**, void**)                                        \
  X(cuTensorMapEncodeTiled, 12000, TensorMap*, MapType, std::uint32_t, const void*, const std::uint64_t*,            \
    const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, MapInterleave, MapSwizzle, MapPromotion,       \
    MapFill)                                                                                                         \
  X(cuTensorMapEncodeIm2col, 12000, TensorMap*, MapType, std::uint32_t, const void*, const std::uint64_t*,           \
    const std::uint64_t*, const int*, const int*, std::uint32_t, std::uint32_t, const std::uint32_t*, MapInterleave, \
    MapSwizzle, MapPromotion, MapFill)

using GetProcAddress = Result(const char* name, void** function, int version, std::uint64_t flags, int* status);

// Throws unless `result` is a success. `action` is what was tried.
void check(Result result, const char* action);

// A call throws when the driver reports an error; `unchecked` hands the result back instead.
template <class... Parameters>
struct EntryPoint {
  const char* name;
  Result (*unchecked)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const { check(unchecked(arguments...), name); }
};

struct Driver {
  // Initialises the driver. Throws Status::unavailable, with the cause and its remedy, unless it can use a GPU.
  explicit Driver(const SharedLibrary& library);

  // The error's name and meaning.
  std::string describe(Result result) const;

  int version = 0;  // 13000 for CUDA 13.0.

#define STILETTO_DECLARE(name, since, ...) EntryPoint<__VA_ARGS__> name{#name};
  STILETTO_DRIVER_ENTRY_POINTS(STILETTO_DECLARE)
#undef STILETTO_DECLARE
};

// The process's driver, loaded on first use. Throws as the constructor does.
const Driver& driver();

// While a graph is being captured, the driver spoils the capture on calls that it cannot record, such as allocations
// and loads. Within this scope they just run. Use it inside a GpuScope.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode.unchecked(&mode_); }
  ~RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode.unchecked(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  CaptureMode mode_ = CaptureMode::relaxed;
};

}  // namespace stiletto::cuda
