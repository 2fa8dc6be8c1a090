// The main loop for an A of which wgmma takes something from registers.
//
// A step is cut into batches of up to four instructions. While the tensor cores work on one, the next one's registers
// are fetched into a second set. Scales that could not be multiplied into the values without rounding are applied in
// F32 instead: each *run* of batches sums into `partial`, which is then scaled and added, as in the promoting loop.
#pragma once

#include "gpu/kernels/feeds.cuh"
#include "gpu/kernels/step_scales.cuh"

namespace stiletto::gpu {

template <class Config, class Feed>
class FeedingLoop {
  using Feeding = typename Config::Feeding;
  static constexpr int count = Pieces<Config>::sums_per_piece;
  static constexpr u32 batch_depth = Feeding::batch * Feeding::instruction_depth, per_run = Feeding::run / batch_depth;
  static constexpr u32 batches = Config::slabs * Config::depth / batch_depth;
  static_assert(batches % 2 == 0 && Pieces<Config>::across == 1);

 public:
  explicit FeedingLoop(u32 warp) : pieces_(warp), feed_(warp) {}

  void skip(u32 steps) { stage_.skip(steps); }

  template <class Cursor>
  void multiply(const Cursor& work) {
    const u32 first = work.first_step(), end = first + work.steps();
    if constexpr (Feeding::promotes)
#pragma unroll
      for (float& sum : sums) sum = 0;
    stage_.wait_until_full();
    fetch(stage_, first, 0);
    Stage<Config> previous = stage_;
#pragma unroll 1
    for (u32 step = first; step < end; ++step, previous = stage_, stage_.advance()) {
#pragma unroll
      for (u32 batch = 0; batch < batches; ++batch) {
        start(batch, step > first);
        if (!Feeding::promotes || batch % per_run > 0) wait_for_multiplies<1>();
        if (!Feeding::promotes && batch == 0 && step > first) release(previous);
        if (batch + 1 < batches) {
          fetch(stage_, step, batch + 1);
        } else if (step + 1 < end) {
          stage_.next().wait_until_full();
          fetch(stage_.next(), step + 1, 0);
        }
        if constexpr (Feeding::promotes)
          if ((batch + 1) % per_run == 0) promote(step, batch);
      }
      if constexpr (Feeding::promotes) release(stage_);
    }
    if constexpr (!Feeding::promotes) {
      wait_for_multiplies<0>();
      release(previous);
      pin<Pieces<Config>::sum_count>(sums);
    }
  }

  typename Pieces<Config>::Sums sums;

 private:
  // The bands take each run in turn.
  static constexpr u32 band_of(u32 batch) { return batch / per_run % Config::slabs; }
  static constexpr u32 depth_of(u32 batch) {
    return batch / per_run / Config::slabs * Feeding::run + batch % per_run * batch_depth;
  }

  static void release(const Stage<Config>& stage) {
    __syncwarp();
    stage.release();
  }

  void fetch(const Stage<Config>& stage, u32 step, u32 batch) {
    u32(&fragments)[Feed::registers] = fragments_[batch % 2];
    feed_.fetch(stage, step, band_of(batch), depth_of(batch), fragments);
#pragma unroll
    for (u32& fragment : fragments) asm volatile("" : "+r"(fragment));  // Now, while the tensor cores have work.
  }

  void start(u32 batch, bool follows_a_step) {
    const bool add = Feeding::promotes ? batch % per_run > 0 : depth_of(batch) > 0 || follows_a_step;
    begin_multiplies();
    Feed::multiply_async(Feeding::promotes ? partial_ : sums + band_of(batch) * count, fragments_[batch % 2],
                         pieces_.operands(stage_), band_of(batch), depth_of(batch), add);
    commit_multiplies();
  }

  void promote(u32 step, u32 batch) {
    const u32 band = band_of(batch);
    StepScales<Config> scales(stage_, pieces_);
    if constexpr (Feeding::has_scales && !Feeding::folds_scales)
#pragma unroll
      for (u32 r = 0; r < 2; ++r)
        scales.multiply_row(band, r, Sidecar<Config, typename Feeding::Scales>::value(
                                         stage_, step, band, pieces_.warp_row(0) + lane_row() + 8 * r, depth_of(batch)));
    wait_for_multiplies<0>();
    pin<count>(partial_);
    scales.promote(stage_, band, partial_, sums + band * count, false);
  }

  Pieces<Config> pieces_;
  Feed feed_;
  Stage<Config> stage_;
  u32 fragments_[2][Feed::registers];
  float partial_[count];
};

}  // namespace stiletto::gpu
