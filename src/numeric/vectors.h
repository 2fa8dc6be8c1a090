// The vector loops behind bulk.h, for the CPU's best instruction set.
#pragma once

#include <cstddef>

#include "runtime/integers.cuh"
#include "stiletto/data_type.h"

namespace stiletto {

// Between a real type and F32, to nearest even. Codes of under 8 bits take a byte each. Null where a type has none.
struct VectorLoops {
  void (*widen)(const void* from, std::size_t count, float* to) = nullptr;
  // For a `to` that is aligned to 64 bytes. Other threads see the results after hwy::FlushStream().
  void (*widen_past_cache)(const void* from, std::size_t count, float* to) = nullptr;
  // Integers always saturate.
  void (*narrow)(const float* from, std::size_t count, void* to, bool saturate) = nullptr;
  // Only for packed types: between whole bytes and a byte per code. The count is a multiple of 8.
  void (*unpack)(const u8* packed, std::size_t count, u8* codes) = nullptr;
  void (*pack)(u8* codes, std::size_t count, u8* packed) = nullptr;  // Overwrites the codes.
};

const VectorLoops& vector_loops(DataType type);

}  // namespace stiletto
