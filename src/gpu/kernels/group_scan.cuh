// Finds a kernel's work among groups whose sizes lie on the device. A warp reads 32 of them at a time.
#pragma once

#include "gpu/kernels/group_arguments.cuh"

namespace stiletto::gpu {

// The row that `indices` names for row i, or -1 if it names none.
inline int row_at(const IndexArgument& indices, u32 i) {
  const i64 row = indices[i];
  return static_cast<u64>(row) < indices.extent ? static_cast<int>(row) : -1;
}

// An entry of the batch, and its part of the axis that the groups divide.
struct Span {
  u32 entry, first, end;
};

// `Count` says how many items of work a span has. The whole warp calls each function, with the same arguments.
template <GroupKind kind, class Count>
class GroupScan {
 public:
  GroupScan(const GroupArguments& groups, Count count) : groups_(groups), count_(count) {}

  // Finds the item at `position`, which may never fall from one call to the next. False if there are not that many.
  bool seek(u32 position) {
    while (position >= total_) {
      if (next_ >= groups_.count) return false;
      read_next();
    }
    const int lane = __ffs(__ballot_sync(~0U, position < items_after_)) - 1;
    span = {from(lane, own_.entry), from(lane, own_.first), from(lane, own_.end)};
    item = position - (from(lane, items_after_) - count_(span));
    return true;
  }

  Span span{};
  u32 item = 0;  // Among the span's.

 private:
  static u32 from(int lane, u32 value) { return __shfl_sync(~0U, value, lane); }

  // Combines each lane's value with those of all lanes before it.
  template <class Combine>
  static u32 running(u32 value, Combine combine) {
#pragma unroll
    for (u32 distance = 1; distance < 32; distance *= 2) {
      const u32 earlier = __shfl_up_sync(~0U, value, distance);
      if (threadIdx.x % 32 >= distance) value = combine(value, earlier);
    }
    return value;
  }

  u32 end_at(u32 index) const {
    const u32 extent = groups_.table.extent;
    const auto end = static_cast<u32>(min(max(groups_.table[index], i64{0}), i64{extent}));
    return groups_.multiple > 1 ? min(round_up(end, groups_.multiple), extent) : end;
  }

  void read_next() {
    const u32 index = next_ + threadIdx.x % 32;
    const bool exists = index < groups_.count;
    if constexpr (kind == GroupKind::labels) {
      const u32 first = index * groups_.multiple;
      const u64 label = exists ? groups_.table[first] : -1;
      own_ = {static_cast<u32>(label), first,
              label < groups_.entries ? min(first + groups_.multiple, groups_.table.extent) : first};
    } else if constexpr (kind == GroupKind::counts) {
      own_ = {index, 0, exists ? end_at(index) : 0};
    } else {
      const u32 start = from(31, own_.end);
      const u32 end = running(max(start, exists ? end_at(index) : 0), [](u32 x, u32 y) { return max(x, y); });
      const u32 before = __shfl_up_sync(~0U, end, 1);
      own_ = {index, threadIdx.x % 32 == 0 ? start : before, end};
    }
    items_after_ = total_ + running(exists ? count_(own_) : 0, [](u32 x, u32 y) { return x + y; });
    total_ = from(31, items_after_);
    next_ += 32;
  }

  const GroupArguments& groups_;
  Count count_;
  Span own_{};
  u32 items_after_ = 0, total_ = 0, next_ = 0;  // The items up to the end of this lane's span, and of the last lane's.
};

}  // namespace stiletto::gpu
