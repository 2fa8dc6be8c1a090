// The main loop for an A of which wgmma takes something from registers.
//
// A step is cut into batches of up to eight instructions. While the tensor cores work on one, the next one's registers
// are fetched into a second set. Scales that could not be multiplied into the values without rounding are applied in
// F32 instead: each *run* of batches has partial sums, which are then scaled and added, as in the promoting loop.
//
// Beside few columns the decoding warps are what is slow, mostly from waiting on their own instructions. So a tile may
// have two *shifts* of consumers, which take its steps in turn. The second hands its sums to the first at the end.
#pragma once

#include "gpu/kernels/hopper/feeds.cuh"
#include "gpu/kernels/hopper/step_scales.cuh"

namespace stiletto::gpu {

template <class Config, class Feed>
class FeedingLoop {
  using Feeding = typename Config::Feeding;
  static constexpr int count = Pieces<Config>::sums_per_piece;
  static constexpr u32 batch_depth = Feeding::batch * Feeding::instruction_depth, per_run = Feeding::run / batch_depth;
  static constexpr u32 batches = Config::slabs * Config::depth / batch_depth;
  static constexpr u32 warps = 4 * Config::consumers, shifts = Config::shifts;
  static_assert(Config::stages % shifts == 0);
  static_assert(batches % 2 == 0 && Pieces<Config>::across == 1);

 public:
  explicit FeedingLoop(u32 warp) : pieces_(warp % warps), feed_(warp % warps), warp_(warp) {}

  void skip(u32 steps) { next_tile_.skip(steps); }

  template <class Cursor>
  void multiply(const Cursor& work) {
    // The stages are even in number, so each belongs to one shift for good.
    const u32 late = (next_tile_.index() + warp_ / warps) % shifts;
    const u32 first = work.first_step() + late, end = work.first_step() + work.steps();
    stage_ = next_tile_;
    if (late > 0) stage_.advance();
    next_tile_.skip(work.steps());
    if constexpr (Feeding::promotes || shifts > 1)
#pragma unroll
      for (float& sum : sums) sum = 0;
    if (shifts == 1 || first < end) take_steps(first, end);
    if constexpr (shifts > 1) hand_over();
  }

  typename Pieces<Config>::Sums sums;

 private:
  static Stage<Config> after(const Stage<Config>& stage) { return shifts > 1 ? stage.next().next() : stage.next(); }

  void take_steps(u32 first, u32 end) {
    stage_.wait_until_full();
    fetch(stage_, first, 0);
    Stage<Config> previous = stage_;
#pragma unroll 1
    for (u32 step = first; step < end; step += shifts, previous = stage_, stage_ = after(stage_)) {
#pragma unroll
      for (u32 batch = 0; batch < batches; ++batch) {
        // With no branch after the start, the compiler spreads the fetch between the instructions. So a tile's last
        // batch fetches too, and in vain.
        const bool moves_on = batch + 1 == batches && step + shifts < end;
        if (moves_on) after(stage_).wait_until_full();
        start(batch, step > first);
        if (!Feeding::promotes || batch % per_run > 0) wait_for_multiplies<1>();
        if (!Feeding::promotes && batch == 0 && step > first) release(previous);
        fetch(moves_on ? after(stage_) : stage_, moves_on ? step + shifts : step, (batch + 1) % batches);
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

  void hand_over() {
    constexpr u32 threads = 32 * warps;
    const u32 place = SharedLayout<Config>::address(SharedLayout<Config>::handover) + threadIdx.x % threads * 4;
    const u32 pair = warp_ % warps / 4;
    meet_other_warpgroup(pair);  // The last tile's have been read.
#pragma unroll
    for (int i = 0; i < Pieces<Config>::sum_count; ++i)
      if (warp_ >= warps) shared_at<float>(place + 4 * threads * i) = sums[i];
    meet_other_warpgroup(pair);
#pragma unroll
    for (int i = 0; i < Pieces<Config>::sum_count; ++i)
      if (warp_ < warps) Pieces<Config>::add(sums[i], shared_at<float>(place + 4 * threads * i));
  }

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
#pragma unroll
    for (u32 i = 0; i < Feeding::batch; i += 4)
      Feed::multiply_async(Feeding::promotes ? partial_ : sums + band_of(batch) * count,
                           fragments_[batch % 2] + i * Feed::per_instruction, pieces_.operands(stage_), band_of(batch),
                           depth_of(batch) + i * Feeding::instruction_depth, add || i > 0);
    commit_multiplies();
  }

  void promote(u32 step, u32 batch) {
    const u32 band = band_of(batch);
    StepScales<Config> scales(stage_, pieces_);
    if constexpr (Feeding::has_scales && !Feeding::folds_scales)
#pragma unroll
      for (u32 r = 0; r < 2; ++r)
        scales.multiply_row(band, r,
                            Sidecar<Config, typename Feeding::Scales>::value(
                                stage_, step, band, pieces_.warp_row(0) + lane_row() + 8 * r, depth_of(batch)));

    if constexpr (Feed::quarters) scales.multiply_row(band, 0, 4), scales.multiply_row(band, 1, 4);
    if constexpr (count >= 64) keep_order(step);  // Measured: it costs narrow tiles more than it gains.
    wait_for_multiplies<0>();
    pin<count>(partial_);
    scales.promote(stage_, band, partial_, sums + band * count, false);
  }

  Pieces<Config> pieces_;
  Feed feed_;
  u32 warp_;
  Stage<Config> stage_, next_tile_;
  u32 fragments_[2][Feed::registers];
  float partial_[count];
};

// The first shift does what a tile's consumers do, and the second only multiplies.
template <class Config, class Cursor, class Loop, auto Consume>
void consume_in_shifts(const typename Config::Arguments& arguments, u32 warp) {
  if (warp < 4 * Config::consumers) return Consume(arguments, warp);
  Loop loop(warp);
  for (Cursor work(arguments.product.work); !work.done(); work.advance()) loop.multiply(work);
}

}  // namespace stiletto::gpu
