// Whole tiles, taken in turn by two teams of one consumer each. One multiplies while the other runs its epilogue, so a
// long epilogue costs nothing; the price is a smaller tile.
#pragma once

#include "gpu/kernels/hopper/result_writer.cuh"

namespace stiletto::gpu {

template <class Config, class Cursor, class Loop>
void consume_tiles_in_turn(const typename Config::Arguments& arguments, u32 warp) {
  using Writer = ResultWriter<Config>;
  const u32 team = warp / 4, staging = SharedLayout<Config>::staging + team * Config::Output::staging_bytes / 2;
  Loop loop(warp % 4);
  Writer writer(arguments, warp % 4, SharedLayout<Config>::address(staging));

  u32 turn = 0;
  for (Cursor tile(arguments.product.work); !tile.done(); tile.advance(), turn ^= 1) {
    if (turn != team) {
      loop.skip(tile.steps());
      continue;
    }
    const Corner corner = tile.corner();
    writer.prefetch(corner);
    // A barrier tells only this lap from the last, so no team may wait on the ring while the other is far behind.
    if (!tile.is_first()) wait_for_turn(team);
    loop.first_step();
#pragma unroll 1
    for (u32 step = 1; step < tile.steps(); ++step) loop.next_step();
    if (!tile.is_last()) pass_turn(1 - team);
    loop.finish();
    writer.write_all(corner, loop.sums);
  }
  writer.finish();
}

}  // namespace stiletto::gpu
