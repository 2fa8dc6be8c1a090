// The main loop for sums that stay in the tensor cores' accumulator for all of K.
#pragma once

#include "gpu/kernels/result_writer.cuh"

namespace stiletto::gpu {

template <class Config>
class DirectLoop {
 public:
  explicit DirectLoop(u32 warp) : pieces_(warp) {}

  void first_step() { start_step(false); }

  // One step always stays in flight, so that the tensor cores do not drain.
  void next_step() {
    const Stage<Config> previous = in_flight_;
    start_step(true);
    wait_for_multiplies<1>();
    previous.release();
  }

  void finish() {
    wait_for_multiplies<0>();
    in_flight_.release();
#pragma unroll
    for (auto& of_piece : sums) pin(of_piece);
  }

  void skip(u32 steps) { stage_.skip(steps); }

  // The sums of so many steps, with nothing else going on.
  void multiply(u32 steps) {
    first_step();
#pragma unroll 1
    for (; steps > 1; --steps) next_step();
    finish();
  }

  typename Pieces<Config>::TileSums sums;

 private:
  void start_step(bool add) {
    stage_.wait_until_full();
    begin_multiplies();
#pragma unroll
    for (int piece = 0; piece < Pieces<Config>::count; ++piece)
      pieces_.multiply_async(sums[piece], pieces_.operands(stage_), piece, add);
    commit_multiplies();
    in_flight_ = stage_;
    stage_.advance();
  }

  Pieces<Config> pieces_;
  Stage<Config> stage_, in_flight_;
};

// Whole tiles. The next tile needs the accumulator at once, so a finished tile is encoded into spare registers, where
// 16-bit results take half the room. One chunk of them is stored after each of the next tile's first steps, while the
// tensor cores work. Chunks for which there are no spare registers, or no next tile, are stored straight away.
template <class Config>
void consume_tiles(DirectLoop<Config> loop, ResultWriter<Config> writer, const HopperWork& work) {
  using Writer = ResultWriter<Config>;
  constexpr int first_held = Writer::chunks - Config::Output::held_chunks;
  typename Writer::Words words[Writer::chunks];
  int stored = Writer::chunks;
  Corner previous{};

  for (TileCursor<Config> tile(work); !tile.done(); tile.advance()) {
    loop.first_step();
    const Corner corner = tile.corner();
#pragma unroll 1
    for (u32 step = 1; step < tile.steps() || stored < Writer::chunks; ++step) {
      if (stored < Writer::chunks) {
        const u32 buffer = writer.take_buffer(stored);
#pragma unroll
        for (int chunk = first_held; chunk < Writer::chunks; ++chunk)  // Registers cannot be indexed at run time.
          if (chunk == stored) Writer::stage(buffer, words[chunk]);
        writer.send(buffer, previous, stored++);
      }
      if (step < tile.steps()) loop.next_step();
    }
    loop.finish();
#pragma unroll
    for (int chunk = 0; chunk < Writer::chunks; ++chunk) {
      const float* sums = loop.sums[chunk / Writer::chunks_per_piece];
      writer.encode(corner, chunk, sums + chunk % Writer::chunks_per_piece * Writer::sums_per_chunk, words[chunk]);
      if (chunk < first_held || tile.is_last()) writer.store(corner, chunk, words[chunk]);
    }
    previous = corner, stored = first_held;
  }
  writer.finish();
}

}  // namespace stiletto::gpu
