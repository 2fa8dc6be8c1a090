// DLPack's C exchange API, version 1: a table of functions that a framework hangs on its class of arrays. A test
// holds these declarations against the header that PyTorch ships.
#pragma once

#include <cstdint>

namespace stiletto::python::dlpack {

inline constexpr std::uint32_t major_version = 1;
inline constexpr char capsule_name[] = "dlpack_exchange_api";

enum class DeviceKind : std::int32_t { cpu = 1, cuda = 2 };

enum class TypeCode : std::uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  ieee_float = 2,
  bfloat = 4,
  e4m3 = 10,
  e5m2 = 12,
  ue8m0 = 14,
};

struct Tensor {
  void* data;
  DeviceKind device_kind;
  std::int32_t device_index;
  std::int32_t rank;
  TypeCode type_code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

// The functions give 0, or else set a Python exception.
struct ExchangeApi {
  std::uint32_t major, minor;
  const ExchangeApi* older;
  void* unused[3];
  int (*describe)(void* array, Tensor* tensor);  // May be null. The result points into the array.
  int (*current_stream)(DeviceKind kind, std::int32_t index, void** stream);
};

}  // namespace stiletto::python::dlpack
