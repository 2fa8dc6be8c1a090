// A sidecar is a small matrix with an entry for each row of A and each block of K: its scales, its zero points, or the
// positions of its kept values. TMA brings a step's entries with each stage, in the type and the major that they have.
#pragma once

#include "gpu/kernels/codes.cuh"
#include "gpu/kernels/hopper/stage_ring.cuh"

namespace stiletto::gpu {

template <class Config, class Part>
class Sidecar {
  using A = typename Config::A;
  static constexpr u32 bits = Part::format.bits, rows = A::rows / A::halves;
  static constexpr u32 box_bytes = Part::lines * Part::line_bytes, box_pitch = round_up(box_bytes, 128);

 public:
  static constexpr u32 bytes = A::halves * box_bytes;

  // Calls `visit(map, offset, origin)` for each half of the tile at `corner`.
  template <class Visit>
  static void for_each_box(const typename Config::Arguments& arguments, const Corner& corner, u32 step, Visit visit) {
    const HopperOperand& operand = arguments.product.a;
    const u32 batch = corner.batch & operand.sidecar_batch_masks[Part::index];
    constexpr u32 per_unit = bits < 8 ? 8 / bits : 1;  // TMA counts entries of under 8 bits in bytes.
#pragma unroll
    for (u32 half = 0; half < A::halves; ++half) {
      const u32 row = corner.row + half * operand.rows, block = first_block(step);
      visit(arguments.maps[Config::Output::maps + Part::index], Part::offset + half * box_pitch,
            Part::along_k ? BoxOrigin{(block - block % per_fetch) / per_unit, row, batch}
                          : BoxOrigin{row / per_unit, block, batch});
    }
  }

  // The entry for a row of one of the tile's bands, and for the value of K that lies `depth` into the step.
  static u32 code(const Stage<Config>& stage, u32 step, u32 band, u32 row_in_band, u32 depth) {
    const u32 row = (A::halves > 1 ? 0 : band * 64 * Config::consumers) + row_in_band,
              block = depth / Part::block_depth;
    const u32 box = stage.sidecars() + Part::offset + (A::halves > 1 ? band * box_pitch : 0);
    const u32 line = box + (Part::along_k ? row : block) * Part::line_bytes;
    const u32 index = Part::along_k ? first_block(step) % per_fetch + block : row;
    if constexpr (bits >= 8)
      return shared_at<Word<bits>>(line + index * (bits / 8));
    else
      return shared_at<u8>(line + index * bits / 8) >> index * bits % 8 & low_bits(bits);
  }

  static float value(const Stage<Config>& stage, u32 step, u32 band, u32 row_in_band, u32 depth) {
    return decode<Part::format>(code(stage, step, band, row_in_band, depth));
  }

 private:
  static constexpr u32 per_fetch = 128 / bits;  // A box starts on 16 bytes.

  static u32 first_block(u32 step) {
    if constexpr (Part::block_depth < Config::depth)
      return step * (Config::depth / Part::block_depth);
    else
      return step / (Part::block_depth / Config::depth);
  }
};

}  // namespace stiletto::gpu
