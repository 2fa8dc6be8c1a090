// Between an epilogue's F32 values and the codes of any real format. Nothing here becomes a real call.
#pragma once

#include "numeric/codes.cuh"
#include "numeric/packets.cuh"

namespace stiletto::gpu {

using Mode = RoundingRule::Mode;

// The unsigned integer of so many bits, from 8 to 64.
template <int bits>
struct Unsigned;
// clang-format off
template <> struct Unsigned<8> { using Type = u8; };
template <> struct Unsigned<16> { using Type = u16; };
template <> struct Unsigned<32> { using Type = u32; };
template <> struct Unsigned<64> { using Type = u64; };
// clang-format on
template <int bits>
using Word = typename Unsigned<bits>::Type;

template <Format format>
inline constexpr Mode default_mode = format == formats::ue8m0 ? Mode::toward_positive : Mode::nearest_even;

template <Format format>
float decode(u64 code) {
  return packet_steps::decode_one<format>(code);
}

// As `convert` does it, except that a NaN may keep its bits in F32.
template <Format format, Mode mode = default_mode<format>>
__forceinline__ u64 encode(float value, u32 draw = 0) {
  constexpr RoundingRule rule{mode, saturates_by_default(format)};
  constexpr bool is_short = format.is_float() ? format.specials == Specials::none : format.bits <= 16;
  if constexpr (format == formats::f32)
    return __float_as_uint(value);
  else if constexpr (packet_steps::has_pair_instruction<format, rule>)
    return packet_steps::encode_pair<format, rule>(value, 0);
  else if constexpr ((format == formats::bf16 || format == formats::tf32) && mode != Mode::half_ulp_in_place)
    return packet_steps::encode_by_carry<format, rule>(value, draw);
  else if constexpr (format == formats::f64 || (is_short && mode == Mode::nearest_even))
    return packet_steps::encode_one<format, rule>(value, 0, 0);
  else if constexpr (format == formats::s32 && mode == Mode::nearest_even)
    return static_cast<u32>(__float2int_rn(value));
  else {
    constexpr Format constant = format;  // A reference to the parameter itself would read it from memory.
    return round_to(constant, unpack(formats::f32, __float_as_uint(value)), rule, draw);
  }
}

// Two codes of at most 16 bits, side by side.
template <Format format>
u32 encode_two(float low, float high) {
  constexpr RoundingRule rule{default_mode<format>, saturates_by_default(format)};
  if constexpr (packet_steps::has_pair_instruction<format, rule>)
    return packet_steps::encode_pair<format, rule>(low, high);
  else
    return static_cast<u32>(encode<format>(low) | encode<format>(high) << format.bits);
}

// `base` is aligned for the format.
template <Format format>
u64 load_element_code(const void* base, i64 index) {
  if constexpr (format.bits >= 8)
    return static_cast<const Word<format.bits>*>(base)[index];
  else
    return load_code(format.bits, base, index);
}

template <Format format>
float load_element(const void* base, i64 index) {
  return decode<format>(load_element_code<format>(base, index));
}

// For an index or a seed, whose format is an integer's.
template <Format format>
i64 load_integer(const void* base, i64 index) {
  constexpr u64 sign = format.sign_bit();
  return static_cast<i64>((load_element_code<format>(base, index) ^ sign) - sign);
}

}  // namespace stiletto::gpu
