// What both quantization kernels do to neighbouring elements of one block. Device code only.
#pragma once

#include "numeric/packets.cuh"
#include "quantize/matrices.cuh"

namespace stiletto::quantization {

inline constexpr u32 all_lanes = ~0U;

// For an index that is a multiple of packet_codes.
template <int bits>
u8* packet_address(const Matrices& matrices, Place place) {
  return static_cast<u8*>(matrices.data) + (matrices.index_of(place) >> 3) * bits;
}

// Eight codes of 2 or 6 bits do not fill whole words, and move 16 bits at a time.
template <int bits>
Packet<bits, packet_codes> load_packet(const u8* address) {
  if constexpr (bits == 1) return {{*address}};
  if constexpr (bits % 4 == 0) return *reinterpret_cast<const Packet<bits, packet_codes>*>(address);
  Packet<bits, packet_codes> packet;
#pragma unroll
  for (int i = 0; i < bits / 2; ++i) packet.words[i / 2] |= u32{reinterpret_cast<const u16*>(address)[i]} << i % 2 * 16;
  return packet;
}

template <int bits>
void store_packet(u8* address, Packet<bits, packet_codes> packet) {
  if constexpr (bits % 4 == 0) {
    *reinterpret_cast<Packet<bits, packet_codes>*>(address) = packet;
  } else {
#pragma unroll
    for (int i = 0; i < bits / 2; ++i)
      reinterpret_cast<u16*>(address)[i] = static_cast<u16>(packet.words[i / 2] >> i % 2 * 16);
  }
}

// larger_magnitude of each half of two words of F16 or BF16, but with any sign.
template <Format format>
u32 larger_halves(u32 first, u32 second) {
#if __CUDA_ARCH__ >= 860
  u32 result;
  if constexpr (format == formats::bf16)
    asm("max.NaN.xorsign.abs.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(first), "r"(second));
  else
    asm("max.NaN.xorsign.abs.f16x2 %0, %1, %2;" : "=r"(result) : "r"(first), "r"(second));
  return result;
#else
  return max(first & 0x7fff, second & 0x7fff) | max(first & 0x7fff0000, second & 0x7fff0000);
#endif
}

template <Recipe recipe, int length>
void add_to_range(Range& range, Packet<recipe.values.bits, length> packet) {
  constexpr bool by_side = recipe.has_zero_points();
  if constexpr (recipe.values.bits == 16 && length > 2 && !by_side) {
    // Nothing is decoded that would then wait in a register for the scale.
    Packet<16, 2> pair = {{packet.words[0]}};
#pragma unroll
    for (int i = 1; i < length / 2; ++i) pair.words[0] = larger_halves<recipe.values>(pair.words[0], packet.words[i]);
    add_to_range<recipe>(range, pair);
  } else {
    float values[length];
    decode_packet<recipe.values>(packet, values);
#pragma unroll
    for (const float value : values) range.add(value, by_side);
  }
}

template <Recipe recipe>
Range merged(Range first, Range second) {
  constexpr bool by_side = recipe.has_zero_points();
  return {larger_magnitude(first.above, second.above), by_side ? larger_magnitude(first.below, second.below) : 0};
}

// Of each group of `lanes` neighbouring lanes. The whole warp calls it.
template <Recipe recipe, int lanes>
Range range_of_lanes(Range range) {
  constexpr bool by_side = recipe.has_zero_points();
#pragma unroll
  for (int distance = 1; distance < lanes; distance *= 2)
    range = merged<recipe>(range, {__shfl_xor_sync(all_lanes, range.above, distance),
                                   by_side ? __shfl_xor_sync(all_lanes, range.below, distance) : 0});
  return range;
}

template <Recipe recipe, int length, class Divide>
Packet<recipe.codes.bits, length> quantize_packet(Packet<recipe.values.bits, length> packet, float zero_point,
                                                  Divide divide) {
  float values[length];
  decode_packet<recipe.values>(packet, values);
#pragma unroll
  for (float& value : values) {
    value = divide(value);
    if constexpr (recipe.has_zero_points()) value += zero_point;
  }
  return encode_packet<recipe.codes, RoundingRule{.saturate = true}>(values);
}

// Out of line, because each division is some twenty instructions.
template <Recipe recipe, int length>
__noinline__ Packet<recipe.codes.bits, length> quantize_by_division(Packet<recipe.values.bits, length> packet,
                                                                    Scaling scaling) {
  const float divisor = scaling.divisor();
  return quantize_packet<recipe>(packet, scaling.zero_point, [&](float value) { return value / divisor; });
}

// Whether quantize_by_reciprocal gives the same codes for a block: no quotient overflows, and the remainder of none
// that is large enough to matter underflows.
inline bool suits_reciprocal(Scaling scaling, Range range) {
  return scaling.scale >= 0x1p-60F && scaling.scale <= 0x1p100F &&
         larger_magnitude(range.above, range.below) < scaling.scale * 0x1p20F;
}

template <Recipe recipe, int length>
Packet<recipe.codes.bits, length> quantize_by_reciprocal(Packet<recipe.values.bits, length> packet, Scaling scaling,
                                                         float reciprocal) {
  return quantize_packet<recipe>(packet, scaling.zero_point,
                                 [&](float value) { return corrected_quotient(value, scaling.scale, reciprocal); });
}

}  // namespace stiletto::quantization
