// The main loop for FP8 sums that move to F32 after every step, and meet their block scales on the way.
//
// A consumer takes its pieces in turn: wgmma fills `partial_`, and ordinary instructions add that to the piece's sums
// while the tensor cores serve another consumer. They idle if the way from one wgmma's end to the next one's start is
// longer than that other's turn, so all else happens while the consumer's own wgmma runs: with `looks_ahead`, that
// includes the wait for the next stage and the loading of its scales.
#pragma once

#include "gpu/kernels/result_writer.cuh"
#include "gpu/kernels/step_scales.cuh"

namespace stiletto::gpu {

template <class Config>
class PromotingLoop {
 public:
  static constexpr int last_piece = Pieces<Config>::count - 1;

  explicit PromotingLoop(u32 warp) : pieces_(warp) {}

  // Comes before a step that no other has announced with `more`.
  void begin() {
    if constexpr (Config::looks_ahead) ready_ = wait_for(stage_);
  }

  // `meanwhile(piece)` runs while the tensor cores work on that piece. A first step overwrites the sums.
  template <bool First, class Work>
  void step(bool more, Work meanwhile) {
    if constexpr (!Config::looks_ahead) ready_ = wait_for(stage_);
    Ready upcoming = ready_;
#pragma unroll
    for (int piece = 0; piece <= last_piece; ++piece) {
      begin_multiplies();
      pieces_.multiply_async(partial_, ready_.operands, piece, false);
      commit_multiplies();
      meanwhile(piece);
      if (Config::looks_ahead && piece == last_piece && more) upcoming = wait_for(stage_.next());
      wait_for_multiplies<0>();
      pin(partial_);
      if (piece == last_piece && !Scales::reads_stage) release();
#pragma unroll
      for (int i = 0; i < Config::piece_columns / 2; ++i) {
        const float factor = ready_.scales.factor(stage_, piece, i);
        sums[piece][i] = fmaf(partial_[i], factor, First ? 0 : sums[piece][i]);
      }
      pin(sums[piece]);
    }
    if constexpr (Scales::reads_stage) release();
    stage_.advance();
    ready_ = upcoming;
  }

  // The sums of so many steps, with nothing else going on.
  void multiply(u32 steps) {
#pragma unroll
    for (auto& of_piece : sums)
#pragma unroll
      for (float& sum : of_piece) sum = 0;
    begin();
#pragma unroll 1
    for (; steps > 0; --steps) step<false>(steps > 1, [](int) {});
  }

  typename Pieces<Config>::TileSums sums;

 private:
  using Scales = StepScales<Config>;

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

  void release() const {
    __syncwarp();  // Every lane has read its scales.
    stage_.release();
  }

  Pieces<Config> pieces_;
  Stage<Config> stage_;
  Ready ready_;
  typename Pieces<Config>::Sums partial_;
};

// Whole tiles. Since wgmma never touches the sums, a finished piece can be written out while any later wgmma runs. Each
// piece but the last is written during the next piece of the tile's last step, and the last one during its own turn in
// the next tile's first step. That spaces them out, so TMA has emptied the staging buffers each time. A tile has at
// least two steps.
template <class Config>
void consume_tiles(PromotingLoop<Config> loop, ResultWriter<Config> writer, const HopperWork& work) {
  using Writer = ResultWriter<Config>;
  constexpr int last_piece = PromotingLoop<Config>::last_piece;
  // Each chunk's sums move to the front in turn. Unrolled, that costs nothing; rolled, it lets one copy of a long
  // epilogue serve all chunks, which keeps the kernel quick to compile.
  const auto write_piece = [&](const Corner& corner, int piece) {
    auto& sums = loop.sums[piece];
#pragma unroll(Config::rolls_epilogue ? 1 : Writer::chunks_per_piece)
    for (u32 chunk = 0; chunk < Writer::chunks_per_piece; ++chunk) {
      writer.write(corner, piece * Writer::chunks_per_piece + chunk, sums);
#pragma unroll
      for (int i = Writer::sums_per_chunk; i < Config::piece_columns / 2; ++i)
        sums[i - Writer::sums_per_chunk] = sums[i];
    }
  };

  Corner corner{};
  loop.begin();
  for (TileCursor<Config> tile(work); !tile.done(); tile.advance()) {
    const Corner previous = corner;
    loop.template step<true>(true, [&](int piece) {
      if (piece == 0) corner = tile.corner();
      if (piece == last_piece && !tile.is_first()) write_piece(previous, piece);
    });
#pragma unroll 1
    for (u32 left = tile.steps() - 2; left > 0; --left) loop.template step<false>(true, [](int) {});
    loop.template step<false>(!tile.is_last(), [&](int piece) {
      if (piece > 0) write_piece(corner, piece - 1);
    });
  }
  write_piece(corner, last_piece);
  writer.finish();
}

}  // namespace stiletto::gpu
