// Turns the narrow codes that one register of an operand stands for into that register, without rounding. They come in
// the low bits of a word, the first lowest, with zeros above them.
#pragma once

#include "gpu/kernels/codes.cuh"

namespace stiletto::gpu {

// Arithmetic on two F16 or two BF16.
template <Format format>
struct Pair {
  static constexpr bool is_f16 = format == formats::f16;

  static constexpr u32 twice(u32 code) { return code << 16 | code; }
  static constexpr u32 power_of_two(int exponent) { return twice((format.bias + exponent) << format.mantissa_bits); }
  static u32 of(float value) { return encode_two<format>(value, value); }

  static u32 subtract(u32 x, u32 y) {
    if constexpr (is_f16)
      asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
    else if constexpr (has_only_fma)
      x = multiply_add(y, power_of_two(0) | twice(0x8000), x);
    else
      asm("sub.rn.bf16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
    return x;
  }

  static u32 multiply(u32 x, u32 y) {
    if constexpr (is_f16)
      asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
    else if constexpr (has_only_fma)
      x = multiply_add(x, y, twice(0x8000));
    else
      asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
    return x;
  }

  static u32 multiply_add(u32 x, u32 y, u32 z) {
    if constexpr (is_f16)
      asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
    else
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
    return x;
  }

 private:
  static constexpr bool has_only_fma = __CUDA_ARCH__ < 900;  // For BF16.
};

// (x & mask) ^ flips, which the compiler would make two instructions if both are constants.
inline u32 mask_and_flip(u32 x, u32 mask, u32 flips) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(x) : "r"(mask), "r"(flips));
  return x;
}

// One code at the bottom of each half, moved up by `shift`, with anything around them.
template <int bits, int shift = 0>
u32 spread(u32 codes) {
  if constexpr (bits <= 4) {
    u32 both;  // As a product it runs beside the logic instructions, whose pipe is the busy one.
    asm("mul.lo.u32 %0, %1, %2;" : "=r"(both) : "r"(codes), "n"((1U + (1U << (16 - bits))) << shift));
    return both;
  } else {
    return (bits == 8 ? __byte_perm(codes, 0, 0x4140) : codes | codes << (16 - bits)) << shift;
  }
}

// In the power of two whose last place is worth 1, the mantissa counts in whole numbers. A zero point of `ZeroBits` is
// subtracted together with that power, if their sum is exact.
template <Format from, Format to, int ZeroBits>
u32 widen_integer_pair(u32 codes, float zero_point) {
  using Halves = Pair<to>;
  constexpr u32 base = Halves::power_of_two(to.mantissa_bits), sign = Halves::twice(from.sign_bit());
  const u32 both = spread<from.bits>(codes);
  u32 values;
  if constexpr (from.bits <= to.mantissa_bits) {
    values = mask_and_flip(both, Halves::twice(low_bits(from.bits)), base | sign);
    if constexpr (ZeroBits > 0 && ZeroBits < to.mantissa_bits)
      return Halves::subtract(values, Halves::of((1 << to.mantissa_bits) + from.sign_bit() + zero_point));
    values = Halves::subtract(values, base | sign);
  } else {
    // BF16 has no room for the eighth bit, but in its exponent that bit turns 128 into 256.
    constexpr u32 top = 0x00800080;
    values = Halves::subtract(mask_and_flip(both, 0x007f007f, base), mask_and_flip(both, top, base | (top ^ sign)));
    if constexpr (!from.is_signed) return Halves::subtract(values, Halves::of(zero_point - 128));
  }
  return ZeroBits > 0 ? Halves::subtract(values, Halves::of(zero_point)) : values;
}

// Saves 4-bit integers an instruction. Their byte comes in both halves, and each keeps its nibble where it lies. The
// upper one reaches into BF16's exponent, which counts in even steps only from 0 to 1. No factor of BF16 brings that
// back to whole numbers, so the results are quarters of the values.
template <Format from, Format to>
u32 quarter_nibbles(u32 doubled, float zero_point) {
  using Halves = Pair<to>;
  constexpr u32 base = Halves::power_of_two(to.mantissa_bits), signs = from.sign_bit() * 0x00100001;
  // F16's upper half has a power of two of its own.
  constexpr u32 bases = Halves::is_f16 ? base - (4 << 26) : base & 0xffff;
  constexpr u32 factors = (Halves::power_of_two(-2) & 0xffff) | Halves::power_of_two(Halves::is_f16 ? -2 : 127) << 16;
  const float zero = from.sign_bit() + zero_point;
  const u32 offsets = encode_two<to>(((1 << to.mantissa_bits) + zero) / -4, ((Halves::is_f16 ? 64 : 0) + zero) / -4);
  return Halves::multiply_add(mask_and_flip(doubled, 0x00f0000f, bases | signs), factors, offsets);
}

template <Format from, Format to>
u32 widen_float_pair(u32 codes) {
  using Halves = Pair<to>;
  if constexpr (from.bits == 8) {
    u32 halves = __byte_perm(codes, 0, 0x1404);
    if constexpr (from == formats::e4m3 && __CUDA_ARCH__ < 890) {
      // Without an instruction it goes the way of the smaller floats below. Only NaN carries into the top of F16's
      // exponent, which that makes all ones.
      const u32 magnitudes = halves >> 1 & 0x3f803f80, nans = (magnitudes + 0x00800080) & 0x40004000;
      using F16 = Pair<formats::f16>;
      halves = F16::multiply(mask_and_flip(halves, 0x80008000, magnitudes | nans), F16::power_of_two(8));
    } else if constexpr (from == formats::e4m3) {
      asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(static_cast<u16>(codes)));
    }
    return Halves::is_f16 ? halves
                          : encode_two<to>(decode<formats::f16>(halves & 0xffff), decode<formats::f16>(halves >> 16));
  } else {
    // In the low end of the wider exponent, subnormals stay subnormal; a product then corrects the bias.
    constexpr int shift = to.mantissa_bits - from.mantissa_bits;
    const u32 magnitudes = spread<from.bits, shift>(codes) & Halves::twice(from.magnitude_mask() << shift);
    const u32 small = mask_and_flip(spread<from.bits, 16 - from.bits>(codes), 0x80008000, magnitudes);
    return Halves::multiply(small, Halves::power_of_two(to.bias - from.bias));
  }
}

// A scale in both halves. The way through F32 would cost MXFP4 a quarter more logic instructions.
template <Format from, Format to>
u32 scale_pair(u32 code) {
  if constexpr (from == formats::ue8m0 && to == formats::bf16) {
    // The lowest power is subnormal, and the highest code, which looks like infinity here, is NaN.
    const u32 powers = max(code * 0x00800080, 0x00400040U);
    return Pair<to>::multiply_add(powers, 0, powers);
  } else {
    return Pair<to>::of(decode<from>(code));
  }
}

// The 8-bit codes of four neighbouring narrow ones.
template <Format from, Format to>
consteval u32 table_word(u32 first) {
  u32 word = 0;
  for (u32 i = 0; i < 4; ++i) {
    const u64 code = round_to(to, unpack(from, (first + i) & low_bits(from.bits)), {Mode::nearest_even, true}, 0);
    word |= static_cast<u32>(code & 0xff) << 8 * i;
  }
  return word;
}

// Four codes of 2 or 4 bits become bytes. One permutation looks four of them up in a table of eight.
template <Format from, Format to>
u32 widen_four(u32 codes) {
  constexpr u32 table[] = {table_word<from, to>(0), table_word<from, to>(4), table_word<from, to>(8),
                           table_word<from, to>(12)};
  if constexpr (from.bits == 2) {
    const u32 apart = (codes | codes << 4) & 0x0f0f;
    return __byte_perm(table[0], 0, (apart | apart << 2) & 0x3333);
  } else {
    const u32 low = __byte_perm(table[0], table[1], codes), high = __byte_perm(table[2], table[3], codes);
    return __byte_perm(low, high, mask_and_flip(codes >> 1, 0x4444, 0x3210));
  }
}

}  // namespace stiletto::gpu
