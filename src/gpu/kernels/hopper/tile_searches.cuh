// The schedules whose tiles go through the queue: groups, and triangles. A whole warp runs each.
#pragma once

#include "gpu/kernels/chunk.cuh"
#include "gpu/kernels/hopper/tile_queue.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

// Each group's patches follow those of the one before, in bands as those of a TileOrder do.
template <class Config>
class GroupSearch {
  using Tiles = typename Config::Tiles;
  using Patch = Cluster<Config>;

 public:
  explicit GroupSearch(const typename Config::Arguments& arguments)
      : work_(arguments.product.work),
        counter_(arguments.epilogue.m, arguments.epilogue.n),
        scan_(work_.groups, counter_) {
    wait_for_previous_kernel();
    // The scan's loads depend on each other, so the table is fetched at one go.
    if constexpr (Tiles::group_kind != GroupKind::labels) fetch_indices(work_.groups.table, 0, work_.groups.count);
  }

  QueuedTile at(u32 position) {
    if (!scan_.seek(position)) return {};
    const Span span = scan_.span;
    const u32 down = counter_.down(span), across = counter_.across;
    const u32 bands = max(1U, (down + work_.band_width / 2) / work_.band_width), width = (down + bands - 1) / bands;
    const u32 band = scan_.item / (width * across), in_band = scan_.item - band * width * across;
    const u32 height = min(width, down - band * width), steps = in_band / height;
    const u32 i = band * width + in_band - steps * height, j = band % 2 == 0 ? steps : across - 1 - steps;

    Corner corner = Patch::corner_in(Config::swapped ? TileIndex{span.entry, j, i} : TileIndex{span.entry, i, j});
    corner.start = span.first, corner.end = span.end;
    if constexpr (Tiles::of_row_groups) {
      (Config::swapped ? corner.column : corner.row) += span.first;
      if constexpr (Config::gathering_warps > 0)
        fetch_indices(work_.gather, Config::swapped ? corner.column : corner.row, span.end);
      if constexpr (Config::Epilogue::mask.scatters)
        fetch_indices(work_.groups.scatter, Config::swapped ? corner.column : corner.row, span.end);
      return {corner, 0, work_.k_steps};
    } else {
      // An empty group takes one step, in which TMA finds nothing and makes up zeros.
      const u32 steps_of_group = divide_up(span.end - span.first, Config::depth);
      const u32 first = Config::A::has_window ? 0 : steps_of_group > 0 ? span.first / Config::depth : work_.k_steps;
      return {corner, first, max(steps_of_group, 1U)};
    }
  }

 private:
  // Brings the first 256 into L1, for whoever needs them next.
  static void fetch_indices(const IndexArgument& indices, u32 first, u32 end) {
    if (const u32 index = first + 8 * lane_index(); index < end) prefetch_into_l1(indices.address_of(index));
  }

  // "Down" runs along the problem's rows.
  struct Counter {
    static constexpr u32 height = Config::swapped ? Patch::columns : Patch::rows;
    static constexpr u32 width = Config::swapped ? Patch::rows : Patch::columns;

    Counter(i64 m, i64 n)
        : rows(static_cast<u32>(Config::swapped ? n : m)),
          across(divide_up(static_cast<u32>(Config::swapped ? m : n), width)) {}

    u32 down(const Span& span) const { return divide_up(Tiles::of_row_groups ? span.end - span.first : rows, height); }
    u32 operator()(const Span& span) const { return down(span) * across; }

    u32 rows, across;
  };

  const HopperWork& work_;
  Counter counter_;
  GroupScan<Tiles::group_kind, Counter> scan_;
};

// The usual order, without the patches that lie outside the written triangle, and without the steps in which a
// triangular operand is all zeros.
template <class Config>
class TriangleSearch {
  using Patch = Cluster<Config>;

 public:
  explicit TriangleSearch(const typename Config::Arguments& arguments) : work_(arguments.product.work) {}

  QueuedTile at(u32 position) {
    while (position >= passed_ + __popc(needed_)) {
      if (next_ >= work_.order.count()) return {};
      passed_ += __popc(needed_);
      const u32 own = next_ + lane_index();
      needed_ = __ballot_sync(~0U, own < work_.order.count() && is_needed(work_.order[own]));
      next_ += 32;
    }
    const u32 before = __popc(needed_ & ((2U << lane_index()) - 1));
    const u32 lane = __ffs(__ballot_sync(~0U, passed_ + before > position)) - 1;
    const TileIndex patch = work_.order[next_ - 32 + lane];
    u32 first = 0, end = work_.k_steps;
    narrow<typename Config::A>(patch.row * Patch::rows, Patch::rows, first, end);
    narrow<typename Config::B>(patch.column * Patch::columns, Patch::columns, first, end);
    first = min(first, work_.k_steps - 1);
    return {Patch::corner_in(patch), first, max(end, first + 1) - first};
  }

 private:
  static bool is_needed(const TileIndex& patch) {
    using Place = Chunk<int, Config::swapped, Config::Epilogue::mask>;
    return Place::overlap(patch.row * Patch::rows, patch.column * Patch::columns, Patch::rows, Patch::columns) !=
           Overlap::none;
  }

  template <class Operand>
  static void narrow(u32 row, u32 rows, u32& first, u32& end) {
    const auto depth_at = [](u32 at) { return u64{at} >> Operand::row_shift << Operand::depth_shift; };
    if constexpr (Operand::triangle > 0) end = min(u64{end}, divide_up(depth_at(row + rows), Config::depth));
    if constexpr (Operand::triangle < 0) first = max(u64{first}, depth_at(row) / Config::depth);
  }

  const HopperWork& work_;
  u32 needed_ = 0, passed_ = 0, next_ = 0;  // Which of the last 32 patches are needed, and how many were before those.
};

}  // namespace stiletto::gpu
