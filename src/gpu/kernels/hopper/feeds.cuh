// What wgmma takes from registers, for a batch of its instructions: narrow weights, decoded; or the positions of a
// sparse A. Both are read as they lie in memory, so nothing is ever repacked.
#pragma once

#include "gpu/kernels/chunk.cuh"
#include "gpu/kernels/hopper/piece.cuh"
#include "gpu/kernels/hopper/sidecars.cuh"
#include "gpu/kernels/hopper/swizzle.cuh"
#include "gpu/kernels/widening.cuh"

namespace stiletto::gpu {

// Of an instruction's four registers, number j is for the lane's row j % 2, and for its quarter of half j / 2 of K.
template <class Config>
class Decoder {
  using A = typename Config::A;
  using Feeding = typename Config::Feeding;
  static constexpr Format from = Feeding::codes, to = Feeding::values;
  static constexpr u32 per_register = 32 / to.bits, field_bits = per_register * from.bits;

 public:
  static constexpr int per_instruction = 4, registers = per_instruction * Feeding::batch;
  // Whether the registers hold quarters of the values, which promotion makes up for.
  static constexpr bool quarters = field_bits == 8 && to.bits == 16 && !from.is_float() && Feeding::promotes &&
                                   !Feeding::folds_scales && Feeding::zero_point_bits < to.mantissa_bits;

  explicit Decoder(u32 warp) : row_(16 * warp + lane_row()) {}

  // For the instructions from `depth` on.
  void fetch(const Stage<Config>& stage, u32 step, u32 band, u32 depth, u32* fragments) const {
#pragma unroll
    for (u32 j = 0; j < registers; ++j) {
      const u32 below = j % 2 * 8, at = depth + j / 2 * 4 * per_register;
      fragments[j] =
          widen(field(stage.a() + (band * 64 * Config::consumers + below) * A::line_bytes, at * from.bits / 8), stage,
                step, band, row_ + below, at);
    }
  }

  static void multiply_async(float* sums, const u32* fragments, typename Pieces<Config>::Operands first, u32 /*band*/,
                             u32 depth, bool add) {
    Config::wgmma(sums, fragments, Pieces<Config>::describe_b(first, depth, 32), add);
  }

 private:
  // Lines of 6-bit codes are no power of two long, and have no swizzle.
  u32 address(u32 start, u32 of_lane, u32 byte) const {
    if constexpr (from.bits == 6) {
      return start + row_ * A::line_bytes + of_lane + byte;
    } else {
      using Lines = SwizzledBoxes<1, true, A::rows, A::line_bytes>;
      return Lines::address(start, Lines::offset_of(row_, of_lane), 0, byte);
    }
  }

  // The lane's quarter of the codes from `byte` on.
  u32 field(u32 start, u32 byte) const {
    const u32 bit = threadIdx.x % 4 * field_bits;
    if constexpr (field_bits == 8) {
      const uint4 words = shared_at<uint4>(address(start, 0, byte / 16 * 16));
      const u32 word = byte % 16 == 0 ? words.x : byte % 16 == 4 ? words.y : byte % 16 == 8 ? words.z : words.w;
      return __byte_perm(word, 0, quarters ? 0x4040 + threadIdx.x % 4 * 0x0101 : 0x4440 + threadIdx.x % 4);
    } else if constexpr (field_bits % 8 == 0) {
      return shared_at<Word<field_bits>>(address(start, bit / 8, byte));
    } else {
      u32 bytes = shared_at<u8>(address(start, bit / 8, byte));
      if constexpr (field_bits > 8) bytes |= shared_at<u8>(address(start, bit / 8, byte + 1)) << 8;
      return bytes >> bit % 8 & low_bits(field_bits);
    }
  }

  static u32 widen(u32 codes, const Stage<Config>& stage, u32 step, u32 band, u32 row, u32 depth) {
    if constexpr (from == to) {
      return codes;
    } else if constexpr (to.bits == 8) {
      return widen_four<from, to>(codes);
    } else {
      float zero_point = 0;
      if constexpr (Feeding::zero_point_bits > 0)
        zero_point = Sidecar<Config, typename Feeding::ZeroPoints>::value(stage, step, band, row, depth);
      u32 pair;
      if constexpr (from.is_float())
        pair = widen_float_pair<from, to>(codes);
      else if constexpr (quarters)
        pair = quarter_nibbles<from, to>(codes, zero_point);
      else
        pair = widen_integer_pair<from, to, Feeding::zero_point_bits>(codes, zero_point);
      if constexpr (Feeding::folds_scales)
        pair = Pair<to>::multiply(pair,
                                  scale_pair<Feeding::Scales::format, to>(
                                      Sidecar<Config, typename Feeding::Scales>::code(stage, step, band, row, depth)));
      return pair;
    }
  }

  u32 row_;
};

// One register for each instruction. Its 32 bits are a word of one row for 8-bit values, or else half a word of each of
// the lane's two rows.
template <class Config>
class Positions {
  using Feeding = typename Config::Feeding;
  using Words = Sidecar<Config, typename Feeding::Positions>;

 public:
  static constexpr int per_instruction = 1, registers = Feeding::batch;
  static constexpr bool quarters = false;

  explicit Positions(u32 warp) : row_(16 * warp + lane_row()) {}

  void fetch(const Stage<Config>& stage, u32 step, u32 band, u32 depth, u32* fragments) const {
    const u32 lane = threadIdx.x % 4;
    // Beyond an edge TMA makes up zeros, which are no valid positions.
    const auto word = [&](u32 row, u32 at) {
      const u32 code = Words::code(stage, step, band, row, at);
      return code != 0 ? code : 0x44444444;
    };
#pragma unroll
    for (u32 i = 0; i < registers; ++i) {
      const u32 at = depth + i * Feeding::instruction_depth;
      if constexpr (Feeding::values.bits == 8)
        fragments[i] = word(row_ + lane % 2 * 8, at + lane / 2 * 32);
      else
        fragments[i] = __byte_perm(word(row_, at), word(row_ + 8, at), lane % 2 == 0 ? 0x5410 : 0x7632);
    }
  }

  static void multiply_async(float* sums, const u32* fragments, typename Pieces<Config>::Operands first, u32 band,
                             u32 depth, bool add) {
    Config::wgmma(sums, Pieces<Config>::describe_a(first, band, depth / Feeding::instruction_depth * 32), fragments,
                  Pieces<Config>::describe_b(first, depth, 64), add);
  }

 private:
  u32 row_;
};

}  // namespace stiletto::gpu
