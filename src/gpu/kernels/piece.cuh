// How the consumers divide a tile. A piece is what one wgmma covers: 64 rows by `piece_columns`. Each consumer
// warpgroup owns `slabs` bands of 64 rows, and each of its warps 16 rows of every band.
#pragma once

#include "gpu/kernels/stage_ring.cuh"

namespace stiletto::gpu {

// Tells wgmma where a step's operand lies. One instruction takes a quarter of a step.
struct Descriptors {
  u64 quarters[4];
};

template <class Config>
class Pieces {
 public:
  static constexpr int across = Config::B::rows / Config::piece_columns;
  static constexpr int count = Config::slabs * across;
  using Sums = float[Config::piece_columns / 2];
  using TileSums = Sums[count];

  explicit Pieces(u32 warp) : warp_(warp) {}

  // From the tile's corner.
  u32 slab_row(u32 piece) const { return (warp_ / 4 * Config::slabs + piece / across) * 64; }
  u32 warp_row(u32 piece) const { return slab_row(piece) + warp_ % 4 * 16; }
  static constexpr u32 column(u32 piece) { return piece % across * Config::piece_columns; }

  // Where this consumer's first piece has its operands, as wgmma counts addresses: in 16 bytes, within the block.
  struct Operands {
    u32 a, b;
  };

  Operands operands(const Stage<Config>& stage) const {
    const u32 first = (SharedLayout<Config>::address(0) & 0x3ffff) / 16 + stage.offset() / 16;
    return {first + slab_row(0) * step_bytes / 16, first + SharedLayout<Config>::a_bytes / 16};
  }

  // Starts to add the product of one stage to `sums`, or to overwrite them with it.
  static void multiply_async(Sums& sums, Operands first, u32 piece, bool add) {
    Config::wgmma(sums, describe<typename Config::A>(first.a + piece / across * 64 * step_bytes / 16),
                  describe<typename Config::B>(first.b + column(piece) * step_bytes / 16), add);
  }

 private:
  // Groups of eight lines are 1 KiB apart, under the 128-byte swizzle. An operand that is not K-major also gives the
  // distance between its squares.
  template <class Operand>
  static Descriptors describe(u32 address) {
    constexpr u32 quarter = (Operand::k_major ? 32 : 16 * step_bytes) / 16;
    constexpr u32 square_distance = Operand::k_major ? 0 : 64 * step_bytes / 16;
    constexpr u64 swizzle = 1, group_distance = 1024 / 16, high = swizzle << 62 | group_distance << 32;
    const u32 low = address + (square_distance << 16);
    return {{high | low, high | (low + quarter), high | (low + 2 * quarter), high | (low + 3 * quarter)}};
  }

  u32 warp_;
};

}  // namespace stiletto::gpu
