// The main loop for sums that stay in the tensor cores' accumulator for all of K.
//
// The next tile needs the accumulator at once, so a finished tile is encoded into spare registers, where 16-bit results
// take half the room. One chunk of them is stored after each of the next tile's first steps, while the tensor cores
// work. Chunks for which there are no spare registers are stored straight away.
#pragma once

#include "gpu/kernels/result_writer.cuh"

namespace stiletto::gpu {

template <class Config>
class DirectConsumer {
 public:
  DirectConsumer(const typename Config::Arguments& arguments, u32 warp)
      : arguments_(arguments), pieces_(warp), writer_(arguments, warp) {}

  void run() {
    Corner previous{};
    int stored = held;
    for (TileCursor<Config> tile(arguments_.order); !tile.done(); tile.advance()) {
      start_step(false);
      const Corner corner = tile.corner();
#pragma unroll 1
      for (u32 step = 1; step < arguments_.k_steps || stored < held; ++step) {
        if (stored < held) store_held(previous, stored++);
        if (step < arguments_.k_steps) continue_step();
      }
      wait_for_multiplies<0>();
      in_flight_.release();
      encode_tile(corner);
      previous = corner, stored = 0;
    }
#pragma unroll 1
    while (stored < held) store_held(previous, stored++);
    writer_.finish();
  }

 private:
  using Writer = ResultWriter<Config>;
  static constexpr int held = Config::Output::held_chunks, first_held = Writer::chunks - held;

  void start_step(bool add) {
    stage_.wait_until_full();
    begin_multiplies();
#pragma unroll
    for (int piece = 0; piece < Pieces<Config>::count; ++piece)
      pieces_.multiply_async(sums_[piece], stage_, piece, add);
    commit_multiplies();
    in_flight_ = stage_;
    stage_.advance();
  }

  // One step always stays in flight, so that the tensor cores do not drain.
  void continue_step() {
    const Stage<Config> previous = in_flight_;
    start_step(true);
    wait_for_multiplies<1>();
    previous.release();
  }

  void encode_tile(const Corner& corner) {
#pragma unroll
    for (auto& sums : sums_) pin(sums);
#pragma unroll
    for (int chunk = 0; chunk < Writer::chunks; ++chunk) {
      const float* sums =
          sums_[chunk / Writer::chunks_per_piece] + chunk % Writer::chunks_per_piece * Writer::sums_per_chunk;
      if (chunk < first_held)
        writer_.write(corner, chunk, sums);
      else
        writer_.encode(corner, chunk, sums, held_[chunk - first_held]);
    }
  }

  // Registers cannot be indexed at run time, so each held chunk has its own branch.
  void store_held(const Corner& corner, int which) {
    const u32 buffer = writer_.take_buffer(first_held + which);
#pragma unroll
    for (int i = 0; i < held; ++i)
      if (i == which) Writer::stage(buffer, held_[i]);
    writer_.send(buffer, corner, first_held + which);
  }

  const typename Config::Arguments& arguments_;
  Pieces<Config> pieces_;
  Writer writer_;
  Stage<Config> stage_, in_flight_;
  typename Pieces<Config>::Sums sums_[Pieces<Config>::count];
  typename Writer::Words held_[held > 0 ? held : 1];
};

}  // namespace stiletto::gpu
