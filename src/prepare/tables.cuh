// Small vectors of indices that copies look things up in, for host and device code alike. They are made from numbers
// that only the device can read, and that may be anything.
#pragma once

#include "prepare/recipe.cuh"
#ifdef __CUDA_ARCH__
#include "runtime/dependent_launch.cuh"
#endif

namespace stiletto::prepare {

// All but `scaled_ends` are S32.
enum class TableKind {
  blocks_of_columns,  // The scale block of each place along K, where blocks of `factor` start anew with each group.
  groups_by_ends,     // The group of each row, or -1.
  groups_by_labels,
  scaled_ends,  // The ends of groups whose axis has become `factor` times as long, in S64.
  inverse,      // Of each entry's permutation.
};

struct TableArguments {
  TableKind kind = TableKind::inverse;
  int bits = 32;  // Of the numbers in `from`.
  Indices from = {};
  void* to = nullptr;
  i64 count = 0;  // Of the table's elements.
  i64 groups = 0, multiple = 1, factor = 1;

  i64 end_of(i64 group, i64 start) const {
    const i64 given = from.number(bits, 0, group);
    const i64 end = given <= start ? start : given >= from.extent ? from.extent : round_up(given, multiple);
    return end < from.extent ? end : from.extent;
  }

  void fill(i64 i) const {
    int* const table = static_cast<int*>(to);
    if (kind == TableKind::inverse) {
      const i64 entry = i / from.extent, place = from.place(bits, entry, i % from.extent);
      if (place >= 0) table[entry * from.extent + place] = static_cast<int>(i % from.extent);
    } else if (kind == TableKind::groups_by_labels) {
      const i64 label = from.number(bits, 0, i - i % multiple);
      table[i] = label >= 0 && label < groups ? static_cast<int>(label) : -1;
    } else if (kind == TableKind::scaled_ends) {
      static_cast<i64*>(to)[i] = end_of(i, 0) * factor;
    } else {
      table[i] = static_cast<int>(search(i));
    }
  }

 private:
  i64 search(i64 i) const {
    const bool wants_group = kind == TableKind::groups_by_ends;
    i64 start = 0, blocks = 0;
    for (i64 group = 0; group < groups; ++group) {
      const i64 end = end_of(group, start);
      if (i < end) return wants_group ? group : blocks + (i - start) / factor;
      blocks += divide_up(end - start, factor);
      start = end;
    }
    return wants_group ? -1 : 0;
  }
};

#ifdef __CUDA_ARCH__
inline void fill_table(const TableArguments& arguments) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const i64 threads = i64{gridDim.x} * walk_block_threads;
  for (i64 i = i64{blockIdx.x} * walk_block_threads + threadIdx.x; i < arguments.count; i += threads) arguments.fill(i);
}
#endif

}  // namespace stiletto::prepare
