// One thread drives TMA to fill the ring of stages.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/ring_inputs.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

// This block's share of one operand's tile. It sends that to all the blocks that need the tile. TMA reads zeros beyond
// every edge.
template <class Operand>
class TileShare {
 public:
  TileShare(const HopperOperand& operand, u32 batch, u32 row, u32 share, u16 receivers)
      : head_start(operand.head_start),
        rows(row < operand.edge ? Operand::rows : operand.edge_rows),
        map_(row < operand.edge ? operand.map : operand.second_map),
        second_map_(operand.second_map),
        batch_(batch & operand.batch_mask),
        row_(row),
        share_(share),
        receivers_(receivers) {}

  void load(u32 tile, u32 step, u32 barrier) const {
    for_each_box(step, [&](const TensorMap& map, u32 offset, BoxOrigin at) {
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
      for_each_box(step, [&](const TensorMap& map, u32, BoxOrigin at) { prefetch_box(map, at); });
  }

  const HeadStart& head_start;
  const u32 rows;  // That a stage receives.

 private:
  template <class Visit>
  void for_each_box(u32 step, Visit visit) const {
    constexpr u32 depth = step_bytes / Operand::element_bytes, half_rows = Operand::rows / Operand::halves;
#pragma unroll
    for (u32 start = 0; start < Operand::rows; start += half_rows) {
      const TensorMap& map = start == 0 ? map_ : second_map_;
      if constexpr (Operand::k_major) {
        const u32 first = share_ * (half_rows / Operand::shares);
        visit(map, (start + first) * step_bytes, {step * depth, row_ + first, batch_});
      } else {
        // Each 64 rows are a square of their own, whose lines run across the rows. Shares divide K.
        const u32 first = share_ * (depth / Operand::shares);
#pragma unroll
        for (u32 square = 0; square < half_rows; square += 64)
          visit(map, (start + square + first) * step_bytes, {row_ + square, step * depth + first, batch_});
      }
    }
  }

  const TensorMap &map_, &second_map_;
  u32 batch_, row_, share_;
  u16 receivers_;
};

// Waits for the previous kernel, with as much under way by then as may be. Returns how many stages it has filled.
template <class Config, class A, class B>
u32 start_loading(const A& a, const B& b, u32 first_step, u32 steps) {
  const u32 filled = min(steps, max(a.head_start.loaded, b.head_start.loaded));
  const u32 early = max(filled, min(steps, max(a.head_start.prefetched, b.head_start.prefetched)));
  Stage<Config> stage;
#pragma unroll 1
  for (u32 i = 0; i < early; ++i, stage.advance()) {
    if (i < filled) stage.expect_rows(a.rows + b.rows);
    a.start_early(i, stage.a(), first_step + i, stage.full_barrier());
    b.start_early(i, stage.b(), first_step + i, stage.full_barrier());
  }
  wait_for_previous_kernel();
  stage = {};
#pragma unroll 1
  for (u32 i = 0; i < filled; ++i, stage.advance()) {
    if (i >= a.head_start.loaded) a.load(stage.a(), first_step + i, stage.full_barrier());
    if (i >= b.head_start.loaded) b.load(stage.b(), first_step + i, stage.full_barrier());
  }
  return filled;
}

template <class Config, class Cursor>
void load_operands(const typename Config::Arguments& arguments) {
  using Patch = Cluster<Config>;
  Stage<Config> stage;
  bool started = false;
  for (Cursor work(arguments.product.work); !work.done(); work.advance(), started = true) {
    const Corner corner = work.corner();
    const TileShare<typename Config::A> a(arguments.product.a, corner.batch, corner.row, Patch::column(),
                                          Patch::blocks_in_row());
    const TileShare<typename Config::B> b(arguments.product.b, corner.batch, corner.column, Patch::row(),
                                          Patch::blocks_in_column());
    const u32 filled = started ? 0 : start_loading<Config>(a, b, work.first_step(), work.steps());
    stage.skip(filled);
#pragma unroll 1
    for (u32 step = work.first_step() + filled; step < work.first_step() + work.steps(); ++step, stage.advance()) {
      stage.wait_until_empty();
      stage.expect_rows(a.rows + b.rows);
      a.load(stage.a(), step, stage.full_barrier());
      b.load(stage.b(), step, stage.full_barrier());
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
  if constexpr (Patch::size > 1)
#pragma unroll 1
    for (int i = 0; i < Config::stages; ++i, stage.advance()) stage.wait_until_empty();
}

}  // namespace stiletto::gpu
