// How a kernel is told of groups. Shared by host and device.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto::gpu {

// What the table of groups holds.
enum class GroupKind { ends, labels, counts };

// A vector of S32 or S64, whose values are places on an axis of length `extent`, which is below 2^31.
struct IndexArgument {
  const void* data;
  i64 stride;
  u32 extent;
  bool is_wide;

  const void* address_of(u32 i) const { return static_cast<const u8*>(data) + i * stride * (is_wide ? 8 : 4); }
  i64 operator[](u32 i) const {
    return is_wide ? static_cast<const i64*>(data)[i * stride] : static_cast<const int*>(data)[i * stride];
  }
};

struct GroupArguments {
  IndexArgument table, scatter;
  u32 entries, multiple;
  u32 count;  // Of spans: the entries, or under labels the runs of rows.
};

}  // namespace stiletto::gpu
