// The frame of a standalone kernel under groups of rows. A tile's rows lie in one group, which is its entry of the
// batch.
#pragma once

#include "gpu/kernels/group_scan.cuh"
#include "gpu/kernels/standalone/frame.cuh"

namespace stiletto::gpu::standalone {

// Counts the steps of so many rows that a span takes; with `of_one`, only for the spans of that entry.
template <bool of_one>
struct Steps {
  Divisor rows;
  u32 entry = 0;

  u32 operator()(Span span) const {
    return of_one && span.entry != entry ? 0 : rows.quotient(span.end - span.first + rows.value - 1);
  }
};

// Takes a block through all rows of its team's group, `step_rows` at a time, in rising order.
template <GroupKind kind, class Team>
class GroupWalk {
 public:
  GroupWalk(const Tiling& tiling, const Team& of_group)
      : team(of_group),
        step_rows_(tiling.by_step_rows.value),
        scan_(tiling.groups, {tiling.by_step_rows, static_cast<u32>(of_group.batch)}) {}

  bool next() {
    // Only labels give a group more than one span.
    if (kind != GroupKind::labels && steps_ > 0) return (team.first_row += step_rows_) < team.end_row;
    if (!scan_.seek(steps_++)) return false;
    team.first_row = scan_.span.first + scan_.item * step_rows_;
    team.end_row = scan_.span.end;
    return true;
  }

  Team team;

 private:
  u32 step_rows_, steps_ = 0;
  GroupScan<kind, Steps<true>> scan_;
};

// For a kernel without a strip. Only the device knows how many tiles there are, so each block takes every
// gridDim.x-th until none is left. That also spreads the cost of reading the groups over many tiles.
template <class Config, GroupKind kind>
__forceinline__ void evaluate_groups(const typename Config::Arguments& arguments) {
  const u32 segments = arguments.by_segments.value, step_rows = arguments.by_step_rows.value;
  GroupScan<kind, Steps<false>> scan(arguments.groups, {arguments.by_step_rows});
  let_next_kernel_start();
  wait_for_previous_kernel();
  for (u32 line = 0, segment = blockIdx.x;; segment += gridDim.x) {
    const u32 lines = arguments.by_segments.quotient(segment);
    line += lines, segment -= lines * segments;
    if (!scan.seek(line)) return;
    Config::evaluate(arguments, {scan.span.entry, 0, segment, scan.span.first + scan.item * step_rows, scan.span.end});
  }
}

}  // namespace stiletto::gpu::standalone
