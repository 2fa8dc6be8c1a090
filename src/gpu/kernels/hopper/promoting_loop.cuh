// The main loop for sums that move to F32 after every step: those of FP8, and any that must meet block scales.
//
// A consumer takes its pieces in turn: wgmma fills `partial_`, and ordinary instructions add that to the piece's sums
// while the tensor cores serve another consumer. They idle if the way from one wgmma's end to the next one's start is
// longer than that other's turn, so all else happens while the consumer's own wgmma runs: with registers to spare, that
// includes the wait for the next stage and the loading of its scales.
#pragma once

#include "gpu/kernels/hopper/result_writer.cuh"
#include "gpu/kernels/hopper/step_scales.cuh"

namespace stiletto::gpu {

template <class Config>
class PromotingLoop {
 public:
  static constexpr int last_piece = Pieces<Config>::count - 1;
  static_assert(last_piece <= 1);

  explicit PromotingLoop(u32 warp) : pieces_(warp) {}

  // Clears the sums. It comes before a step that no other has announced with `more`.
  void begin() {
#pragma unroll
    for (float& sum : sums) sum = 0;
    if constexpr (Config::trades_registers) ready_ = wait_for(stage_);
  }

  // Returns while the tensor cores work on the last piece. A step that `overwrites` needs no cleared sums.
  void start_step(bool overwrites = false) {
    if constexpr (!Config::trades_registers) ready_ = wait_for(stage_);
#pragma unroll
    for (int piece = 0; piece <= last_piece; ++piece) {
      begin_multiplies();
      pieces_.multiply_async(partial_, ready_.operands, piece, false);
      commit_multiplies();
      if (piece == last_piece) break;
      wait_for_partial();
      promote(piece, overwrites);
    }
  }

  void finish_step(bool more, bool overwrites = false) {
    const Stage<Config> next = stage_.next();
    const Ready upcoming = Config::trades_registers && more ? wait_for(next) : ready_;
    wait_for_partial();
    if constexpr (!Scales::reads_stage) stage_.release();
    promote(last_piece, overwrites);
    if constexpr (Scales::reads_stage) stage_.release();
    stage_ = next;
    ready_ = upcoming;
  }

  void skip(u32 steps) { stage_.skip(steps); }

  // Steps that are followed by another, with nothing else going on.
  void plain_steps(u32 count) {
#pragma unroll 1
    for (; count > 0; --count) {
      start_step();
      finish_step(true);
    }
  }

  // The sums of a tile, or a part of one, with nothing else going on.
  template <class Cursor>
  void multiply(const Cursor& work) {
    begin();
#pragma unroll 1
    for (u32 steps = work.steps(); steps > 0; --steps) {
      start_step();
      finish_step(steps > 1);
    }
  }

  typename Pieces<Config>::Sums sums;

 private:
  using Scales = StepScales<Config>;
  static constexpr int count = Pieces<Config>::sums_per_piece;

  // All that a step needs from its stage before it can start.
  struct Ready {
    typename Pieces<Config>::Operands operands;
    Scales scales;
  };

  Ready wait_for(const Stage<Config>& stage) const {
    auto operands = pieces_.operands(stage);
    asm volatile("" : "+r"(operands.a), "+r"(operands.b));  // Now, and not between a promotion and the next wgmma.
    stage.wait_until_full();
    return {operands, {stage, pieces_}};
  }

  void wait_for_partial() {
    wait_for_multiplies<0>();
    pin<count>(partial_);
  }

  void promote(int piece, bool overwrites) {
    ready_.scales.promote(stage_, piece, partial_, sums + piece * count, overwrites);
  }

  Pieces<Config> pieces_;
  Stage<Config> stage_;
  Ready ready_;
  float partial_[count];
};

// Whole tiles, of one piece or two. Since wgmma never touches the sums, a finished piece can be written out while any
// later wgmma runs: the first of two in the tile's last step, and the last one in the next tile's first step. That
// spaces them out, so TMA has emptied the staging buffers each time. A tile has at least two steps.
template <class Config, class Cursor>
void consume_tiles(PromotingLoop<Config> loop, ResultWriter<Config> writer, Cursor tile) {
  constexpr int last_piece = PromotingLoop<Config>::last_piece;
  Corner corner{};
  loop.begin();
  for (; !tile.done(); tile.advance()) {
    loop.start_step(true);
    if (!tile.is_first()) writer.write_group(corner, last_piece, loop.sums);
    corner = tile.corner();
    loop.finish_step(true, true);

    loop.plain_steps(tile.steps() - 2);

    loop.start_step();
    if (last_piece > 0) writer.write_group(corner, 0, loop.sums);
    loop.finish_step(!tile.is_last());
  }
  writer.write_group(corner, last_piece, loop.sums);
  writer.finish();
}

}  // namespace stiletto::gpu
