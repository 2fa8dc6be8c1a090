// One thread drives TMA to fill the ring of stages.
#pragma once

#include "gpu/kernels/hopper/arguments.cuh"
#include "gpu/kernels/hopper/ring_inputs.cuh"
#include "gpu/kernels/hopper/sidecars.cuh"
#include "gpu/kernels/hopper/window_loader.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

// This block's share of one operand's tile. It sends that to all the blocks that need the tile. TMA reads zeros beyond
// every edge.
template <class Operand>
class TileShare {
 public:
  TileShare(const HopperOperand& operand, const WindowArguments& windows, const Corner& corner, u32 row, u32 share,
            u16 receivers)
      : head_start(operand.head_start),
        bytes((Operand::is_gathered ? 0
               : row < operand.edge ? Operand::rows
                                    : operand.edge_rows) *
              Operand::boxes * Operand::line_bytes),
        map_(row < operand.edge ? operand.map : operand.second_map),
        second_map_(operand.second_map),
        windows_(windows),
        batch_(corner.batch & operand.batch_mask),
        start_(corner.start),
        end_(corner.end),
        row_(row),
        share_(share),
        receivers_(receivers) {}

  void load(u32 tile, u32 step, u32 barrier) const {
    if constexpr (Operand::is_gathered) return;
    for_each_box(step, [&](const TensorMap& map, u32 offset, auto at) {
      if constexpr (Operand::shares == 1)
        load_box(tile + offset, map, at, barrier);
      else
        multicast_box(tile + offset, map, at, barrier, receivers_);
    });
  }

  // What can be done for the block's step i before the previous kernel has ended.
  void start_early(u32 i, u32 tile, u32 step, u32 barrier) const {
    if (i < head_start.loaded)
      load(tile, step, barrier);
    else if (i < head_start.prefetched)
      for_each_box(step, [&](const TensorMap& map, u32, auto at) { prefetch_box(map, at); });
  }

  const HeadStart& head_start;
  const u32 bytes;  // That a stage receives.

 private:
  static constexpr u32 depth = Operand::line_bytes / Operand::element_bytes;

  // Of a box that begins `first` values into a step.
  auto origin_of(u32 step, u32 first, u32 row) const {
    if constexpr (Operand::is_filter) {
      const auto [tap, channel] = TapStep(windows_, step, depth);
      const u32* const distance = windows_.tap_distance;
      const u32 place = tap.at[0] * distance[0] + tap.at[1] * distance[1] + tap.at[2] * distance[2];
      return Operand::k_major ? BoxOrigin4{channel + first, row, place, batch_}
                              : BoxOrigin4{row, channel + first, place, batch_};
    } else {
      return Operand::k_major ? BoxOrigin{step * depth + first, row, batch_}
                              : BoxOrigin{row, step * depth + first, batch_};
    }
  }

  template <class Visit>
  void for_each_box(u32 step, Visit visit) const {
    constexpr u32 half_rows = Operand::rows / Operand::halves;
#pragma unroll
    for (u32 start = 0; start < Operand::rows; start += half_rows) {
      const TensorMap& map = start == 0 ? map_ : second_map_;
      if constexpr (Operand::k_major) {
        const u32 first = share_ * (half_rows / Operand::shares);
#pragma unroll
        for (u32 box = 0; box < Operand::boxes; ++box)
          visit(map, (box * Operand::rows + start + first) * Operand::line_bytes,
                origin_of(step * Operand::boxes + box, 0, row_ + first));
      } else {
        // Each 64 rows are a square of their own, whose lines run across the rows. Shares divide K.
        const u32 first = share_ * (depth / Operand::shares);
#pragma unroll
        for (u32 square = 0; square < half_rows; square += 64) {
          const u32 offset = (start + square + first) * step_bytes;
          if constexpr (Operand::has_window) {
            // A short step's zeros come first, in both operands alike.
            const u32 from = start_ + step * depth, zeros = depth - lines_before(end_, from, depth);
            visit(map, offset, BoxOrigin4{row_ + square, first - zeros, from, batch_});
          } else {
            visit(map, offset, origin_of(step, first, row_ + square));
          }
        }
      }
    }
  }

  const TensorMap &map_, &second_map_;
  const WindowArguments& windows_;
  u32 batch_, start_, end_, row_, share_;
  u16 receivers_;
};

template <class Operand>
struct LoaderOf {
  using Type = TileShare<Operand>;
};

template <class Operand>
  requires(Operand::spatial_axes > 0)
struct LoaderOf<Operand> {
  using Type = TileWindows<Operand>;
};

// All that TMA brings for the steps of one tile.
template <class Config>
class TileLoader {
  using Patch = Cluster<Config>;

 public:
  TileLoader(const typename Config::Arguments& arguments, const Corner& corner)
      : arguments_(arguments),
        corner_(corner),
        a_(arguments.product.a, arguments.product.windows, corner, corner.row, Patch::column(), Patch::blocks_in_row()),
        b_(arguments.product.b, arguments.product.windows, corner, corner.column, Patch::row(),
           Patch::blocks_in_column()) {}

  void load(const Stage<Config>& stage, u32 step) const {
    expect(stage);
    a_.load(stage.a(), step, stage.full_barrier());
    b_.load(stage.b(), step, stage.full_barrier());
    load_sidecars(stage, step);
  }

  // Waits for the previous kernel, with as much under way by then as may be. Returns how many stages it has filled.
  u32 start(u32 first_step, u32 steps) const {
    const u32 filled = min(steps, max(a_.head_start.loaded, b_.head_start.loaded));
    const u32 early = max(filled, min(steps, max(a_.head_start.prefetched, b_.head_start.prefetched)));
    Stage<Config> stage;
#pragma unroll 1
    for (u32 i = 0; i < early; ++i, stage.advance()) {
      if (i < filled) expect(stage);
      a_.start_early(i, stage.a(), first_step + i, stage.full_barrier());
      b_.start_early(i, stage.b(), first_step + i, stage.full_barrier());
      for_each_sidecar_box(first_step + i, [](const TensorMap& map, u32, BoxOrigin at) { prefetch_box(map, at); });
    }
    wait_for_previous_kernel();
    stage = {};
#pragma unroll 1
    for (u32 i = 0; i < filled; ++i, stage.advance()) {
      if (i >= a_.head_start.loaded) a_.load(stage.a(), first_step + i, stage.full_barrier());
      if (i >= b_.head_start.loaded) b_.load(stage.b(), first_step + i, stage.full_barrier());
      load_sidecars(stage, first_step + i);
    }
    return filled;
  }

 private:
  void expect(const Stage<Config>& stage) const {
    u32 bytes = a_.bytes + b_.bytes;
    Config::Sidecars::for_each([&]<class Part>(Part) { bytes += Sidecar<Config, Part>::bytes; });
    stage.expect(bytes);
  }

  template <class Visit>
  void for_each_sidecar_box(u32 step, Visit visit) const {
    Config::Sidecars::for_each(
        [&]<class Part>(Part) { Sidecar<Config, Part>::for_each_box(arguments_, corner_, step, visit); });
  }

  void load_sidecars(const Stage<Config>& stage, u32 step) const {
    for_each_sidecar_box(step, [&](const TensorMap& map, u32 offset, BoxOrigin at) {
      load_box(stage.sidecars() + offset, map, at, stage.full_barrier());
    });
  }

  const typename Config::Arguments& arguments_;
  const Corner& corner_;
  typename LoaderOf<typename Config::A>::Type a_;
  typename LoaderOf<typename Config::B>::Type b_;
};

template <class Config, class Cursor>
void load_operands(const typename Config::Arguments& arguments) {
  Stage<Config> stage;
  bool started = false;
  for (Cursor work(arguments.product.work); !work.done(); work.advance(), started = true) {
    const Corner corner = work.corner();
    const TileLoader<Config> tile(arguments, corner);
    const u32 first = work.first_step(), end = first + work.steps();
    u32 filled = 0;
    if constexpr (Config::Tiles::are_queued)
      wait_for_previous_kernel();
    else if (!started)
      filled = tile.start(first, end - first);
    stage.skip(filled);
#pragma unroll 1
    for (u32 step = first + filled; step < end; ++step, stage.advance()) {
      stage.wait_until_empty();
      tile.load(stage, step);
      if constexpr (Config::Output::input_stages > 0)
        RingInputs<Config>::prefetch(arguments, corner, step, work.steps());
    }
    if constexpr (Config::Output::input_stages > 0) {
#pragma unroll 1
      for (u32 index = 0; index < Config::Output::input_stages; ++index, stage.advance()) {
        stage.wait_until_empty();
        RingInputs<Config>::load(arguments, corner, index, stage);
      }
    }
  }
  // Not sooner, so that the next kernel's first fetches fill the lull in memory traffic that is about to begin.
  let_next_kernel_start();
  // A block may not exit while another can still signal it, and the last signals are these releases.
  if constexpr (Cluster<Config>::size > 1)
#pragma unroll 1
    for (int i = 0; i < Config::stages; ++i, stage.advance()) stage.wait_until_empty();
}

}  // namespace stiletto::gpu
