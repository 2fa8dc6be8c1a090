// The main loop for FP8 sums that move to F32 after every step, and meet their block scales on the way.
//
// A consumer takes its pieces in turn: wgmma fills `partial_`, and ordinary instructions add that to the piece's sums
// while the tensor cores serve another consumer. Since wgmma never touches the sums, a finished piece can be written
// out while any later wgmma runs. Each piece but the last is written during the next piece of the tile's last step,
// and the last one during its own turn in the next tile's first step. That spaces them out, so TMA has emptied the
// staging buffers each time. A tile has at least two steps.
#pragma once

#include "gpu/kernels/piece_scales.cuh"
#include "gpu/kernels/result_writer.cuh"

namespace stiletto::gpu {

template <class Config>
class PromotingConsumer {
 public:
  PromotingConsumer(const typename Config::Arguments& arguments, u32 warp)
      : arguments_(arguments), pieces_(warp), writer_(arguments, warp) {}

  void run() {
    Corner corner{};
    for (TileCursor<Config> tile(arguments_.order); !tile.done(); tile.advance()) {
      const Corner previous = corner;
      stage_.wait_until_full();
      step<Place::first>([&](int piece) {
        if (piece == 0) corner = tile.corner();
        if (piece == last_piece && !tile.is_first()) write_piece(previous, piece);
      });
#pragma unroll(Config::unroll)
      for (u32 left = arguments_.k_steps - 2; left > 0; --left) step<Place::middle>([](int) {});
      step<Place::last>([&](int piece) {
#if !X_NOSPLIT
        if (piece > 0) stage_.wait_until_full();
#endif
        if (piece > 0) write_piece(corner, piece - 1);
      });
    }
    write_piece(corner, last_piece);
    writer_.finish();
  }

 private:
  enum class Place { first, middle, last };
  using Writer = ResultWriter<Config>;
  using Scales = PieceScales<Config>;
  static constexpr int last_piece = Pieces<Config>::count - 1;

  // The stage is full. `meanwhile(piece)` runs while the tensor cores work on that piece. So does everything else that
  // can, because they idle if the way from one wgmma's end to the next one's start is longer than another's turn.
  template <Place Where, class Work>
  void step(Work meanwhile) {
#pragma unroll
    for (int piece = 0; piece <= last_piece; ++piece) {
#if X_LATE
      if (piece == 0 && Where != Place::first) stage_.wait_until_full();
#endif
      begin_multiplies();
      pieces_.multiply_async(partial_, stage_, piece, false);
      commit_multiplies();
#if X_SPLIT
      if (piece == 0) stage_.wait_until_full();
#endif
      meanwhile(piece);
      const Scales scales(stage_, pieces_, piece);
#if !X_LATE
      if (piece == last_piece && Where != Place::last) stage_.next().wait_until_full();
#endif
      wait_for_multiplies<0>();
      pin(partial_);
      if (piece == last_piece && !Scales::reads_stage) release();
#pragma unroll
      for (int i = 0; i < Config::piece_columns / 2; ++i)
        sums_[piece][i] = Where == Place::first ? partial_[i] * scales.factor(i)
                                                : fmaf(partial_[i], scales.factor(i), sums_[piece][i]);
      pin(sums_[piece]);
    }
    if constexpr (Scales::reads_stage) release();
    stage_.advance();
  }

  void release() const {
    __syncwarp();  // Every lane has read its scales.
    stage_.release();
  }

  // Each chunk's sums move to the front in turn. Unrolled, that costs nothing; rolled, it lets one copy of a long
  // epilogue serve all chunks, which keeps the kernel quick to compile.
  void write_piece(const Corner& corner, int piece) {
    auto& sums = sums_[piece];
#pragma unroll(Config::rolls_epilogue ? 1 : Writer::chunks_per_piece)
    for (u32 chunk = 0; chunk < Writer::chunks_per_piece; ++chunk) {
      writer_.write(corner, piece * Writer::chunks_per_piece + chunk, sums);
#pragma unroll
      for (int i = Writer::sums_per_chunk; i < Config::piece_columns / 2; ++i)
        sums[i - Writer::sums_per_chunk] = sums[i];
    }
  }

  const typename Config::Arguments& arguments_;
  Pieces<Config> pieces_;
  Writer writer_;
  Stage<Config> stage_;
  typename Pieces<Config>::Sums partial_, sums_[Pieces<Config>::count];
};

}  // namespace stiletto::gpu
