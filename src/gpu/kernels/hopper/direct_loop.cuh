// The main loop for sums that stay in the tensor cores' accumulator for all of K.
#pragma once

#include "gpu/kernels/hopper/result_writer.cuh"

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
    pin<Pieces<Config>::sum_count>(sums);
  }

  void skip(u32 steps) { stage_.skip(steps); }

  // The sums of a tile, or a part of one, with nothing else going on.
  template <class Cursor>
  void multiply(const Cursor& work) {
    first_step();
#pragma unroll 1
    for (u32 steps = work.steps(); steps > 1; --steps) next_step();
    finish();
  }

  typename Pieces<Config>::Sums sums;

 private:
  void start_step(bool add) {
    stage_.wait_until_full();
    begin_multiplies();
#pragma unroll
    for (int piece = 0; piece < Pieces<Config>::count; ++piece)
      pieces_.multiply_async(sums + piece * Pieces<Config>::sums_per_piece, pieces_.operands(stage_), piece, add);
    commit_multiplies();
    in_flight_ = stage_;
    stage_.advance();
  }

  Pieces<Config> pieces_;
  Stage<Config> stage_, in_flight_;
};

// Whole tiles. The next tile needs the accumulator at once, so a finished tile is encoded into spare registers, where
// 16-bit results take half the room. One chunk of them is stored after each of the next tile's first steps, while the
// tensor cores work. Chunks for which there are no spare registers, or no next tile, are stored straight away. In a
// tile's last steps the same registers receive the inputs of its first chunks.
//
// With a `lag`, the second consumer lets the first have the tensor cores for the tile's last steps. It then has them to
// itself during the first one's epilogue, and the first has them during its own.
template <class Config, class Cursor>
void consume_tiles(DirectLoop<Config> loop, ResultWriter<Config> writer, Cursor tile) {
  using Writer = ResultWriter<Config>;
  constexpr int first_held = Writer::chunks - Config::Output::held_chunks, early = Config::Output::early_chunks;
  typename Writer::Words words[Writer::chunks];
  int stored = Writer::chunks;
  Corner previous{};
  const auto store_next = [&] {
    const u32 buffer = writer.take_buffer(stored);
#pragma unroll
    for (int chunk = first_held; chunk < Writer::chunks; ++chunk)  // Registers cannot be indexed at run time.
      if (chunk == stored) writer.stage(buffer, previous, chunk, words[chunk]);
    writer.send(buffer, previous, stored++);
  };
  const bool follows = warp_index() >= 4;

  for (; !tile.done(); tile.advance()) {
    u32 left = tile.steps() - 1;
    // Over fewer steps, the first consumer could pass a second turn before the other has taken the first.
    const bool staggers = Config::lag > 0 && left >= Config::stages;
    const auto next_step = [&] {
      if (staggers && follows && left == Config::lag) wait_for_turn(1);
      loop.next_step();
      --left;
    };
    loop.first_step();
    const Corner corner = tile.corner();
    writer.prefetch(corner);
#pragma unroll 1
    while (left > early || stored < Writer::chunks) {
      if (stored < Writer::chunks) store_next();
      if (left > early) next_step();
    }
    typename Writer::Loads loads[early > 0 ? early : 1] = {};
#pragma unroll 1
    for (int turn = 0; turn < early; ++turn) {
#pragma unroll
      for (int chunk = 0; chunk < early; ++chunk)
        if (chunk == turn) writer.fetch(corner, chunk, loads[chunk]);
      if (left > 0) next_step();
    }
    if (staggers && !follows) pass_turn(1);
    loop.finish();
    loop.skip(Config::Output::input_stages);
#pragma unroll
    for (int chunk = 0; chunk < Writer::chunks; ++chunk) {
      if (early > 0 && chunk < early)
        writer.encode(corner, chunk, loop.sums + Writer::first_sum(chunk), loads[chunk], words[chunk]);
      else
        writer.encode(corner, chunk, loop.sums + Writer::first_sum(chunk), words[chunk]);
      if (chunk < first_held || (!Config::compact && tile.is_last())) writer.store(corner, chunk, words[chunk]);
    }
    previous = corner, stored = first_held;
  }
#pragma unroll 1
  while (Config::compact && stored < Writer::chunks) store_next();
  writer.finish();
}

}  // namespace stiletto::gpu
