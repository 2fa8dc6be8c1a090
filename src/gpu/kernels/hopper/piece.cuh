// How the consumers divide a tile. A piece is what one wgmma covers: 64 rows by `piece_columns`. The tile's rows are
// `slabs` bands, and each consumer warp owns 16 rows of every band.
//
// The tile of a gated operand has rows of the first half, and then as many of the second. So a lane holds both sums of
// each gate: in two bands, or in the two halves of one.
#pragma once

#include "gpu/kernels/hopper/stage_ring.cuh"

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
  static constexpr int sums_per_piece = Config::piece_columns / 2, sums_per_band = across * sums_per_piece;
  static constexpr int sum_count = count * sums_per_piece;
  using Sums = float[sum_count];

  static constexpr int result_bands = Config::slabs / Config::A::halves;
  static constexpr int result_columns = Config::B::rows / Config::B::halves;
  static constexpr int partner_distance = Config::A::halves > 1 ? sums_per_band : sums_per_band / 2;

  explicit Pieces(u32 warp) : warp_(warp) {}

  static void add(float& sum, float part) {
    sum = Config::sums_integers ? __uint_as_float(__float_as_uint(sum) + __float_as_uint(part)) : sum + part;
  }

  // From the tile's corner.
  u32 warp_row(u32 band) const { return band * band_rows + warp_ * 16; }
  static constexpr u32 column(u32 piece) { return piece % across * Config::piece_columns; }

  // Where this consumer's first piece has its operands, as wgmma counts addresses: in 16 bytes, within the block.
  struct Operands {
    u32 a, b;
  };

  Operands operands(const Stage<Config>& stage) const {
    const u32 first = (SharedLayout<Config>::address(0) & 0x3ffff) / 16 + stage.offset() / 16;
    return {first + warp_ / 4 * 64 * Config::A::line_bytes / 16, first + SharedLayout<Config>::a_bytes / 16};
  }

  // Starts to add the product of one stage to `sums`, or to overwrite them with it.
  static void multiply_async(float* sums, Operands first, u32 piece, bool add) {
    Config::wgmma(sums, describe_a(first, piece / across, 0),
                  describe<typename Config::B>(first.b + column(piece) * step_bytes / 16), add);
  }

  static Descriptors describe_a(Operands first, u32 band, u32 byte) {
    return describe<typename Config::A>(first.a + (band * band_rows * Config::A::line_bytes + byte) / 16);
  }

  // For instructions that each take so many bytes of a K-major B, from this value of K in the step on.
  static Descriptors describe_b(Operands first, u32 depth, u32 bytes) {
    Descriptors all;
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      const u32 byte = depth * Config::B::element_bytes + i * bytes;
      const u32 offset = byte / step_bytes * Config::B::rows * step_bytes + byte % step_bytes;
      all.quarters[i] = describe<typename Config::B>(first.b + offset / 16).quarters[0];
    }
    return all;
  }

 private:
  static constexpr u32 band_rows = 64 * Config::consumers;

  // Groups of eight lines follow each other, under a swizzle as wide as a line. An operand that is not K-major also
  // gives the distance between its squares.
  template <class Operand>
  static Descriptors describe(u32 address) {
    constexpr u32 quarter = (Operand::k_major ? 32 : 16 * step_bytes) / 16;
    constexpr u32 square_distance = Operand::k_major ? 0 : 64 * step_bytes / 16;
    constexpr u64 swizzle = step_bytes / Operand::line_bytes, group_distance = 8 * Operand::line_bytes / 16;
    constexpr u64 high = swizzle << 62 | group_distance << 32;
    const u32 low = address + (square_distance << 16);
    return {{high | low, high | (low + quarter), high | (low + 2 * quarter), high | (low + 3 * quarter)}};
  }

  u32 warp_;
};

}  // namespace stiletto::gpu
