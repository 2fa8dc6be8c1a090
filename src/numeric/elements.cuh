// The number formats as device types. Each is named like its DataType, and converts with the native instruction.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto::element {

struct f64 {
  using Code = double;
  static double decode(Code code) { return code; }
  static Code encode(double value) { return value; }
};

struct f32 {
  using Code = float;
  static float decode(Code code) { return code; }
  static Code encode(float value) { return value; }
};

struct f16 {
  using Code = u16;
  static float decode(Code code) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
    return value;
  }
  static u32 encode_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  }
  static Code encode(float value) { return static_cast<Code>(encode_pair(value, 0)); }
};

struct bf16 {
  using Code = u16;
  static float decode(Code code) { return __uint_as_float(u32{code} << 16); }
  static u32 encode_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  }
  static Code encode(float value) { return static_cast<Code>(encode_pair(value, 0)); }
};

// The saturated, nearest-even code of a signed float of at most 8 bits, for GPUs without an instruction for it.
// Adding a power of two whose ulp is the format's makes the adder round, and leaves the significand in the low bits.
template <int bits, int mantissa_bits, int bias>
u32 encode_by_addition(float value, float largest) {
  constexpr u32 smallest_normal = (128 - bias) << 23;
  constexpr int dropped_bits = 23 - mantissa_bits;
  const float magnitude = fminf(fabsf(value), largest);
  const u32 binade = max(__float_as_uint(magnitude) & 0x7f800000, smallest_normal);
  const u32 addend = binade + (dropped_bits << 23);
  const u32 significand = __float_as_uint(magnitude + __uint_as_float(addend)) - addend;
  const u32 code = significand + ((binade - smallest_normal) >> dropped_bits);
  return isnan(value) ? (1 << (bits - 1)) - 1 : code | (__float_as_uint(value) >> 31 << (bits - 1));
}

// Both FP8 formats saturate. Their pairs fill the low 16 bits.
struct e4m3 {
  using Code = u8;
  static float decode(Code code) {
#if __CUDA_ARCH__ >= 890
    u32 pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(u16{code}));
    return f16::decode(static_cast<u16>(pair));
#else
    // Moved into an F16, whose bias is 8 more, subnormals stay subnormal.
    const u32 half = (code & 0x7f) == 0x7f ? 0x7fff : (code & 0x80) << 8 | (code & 0x7f) << 7;
    return f16::decode(static_cast<u16>(half)) * 256;
#endif
  }
  static u32 encode_pair(float low, float high) {
#if __CUDA_ARCH__ >= 890
    u16 pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return encode_by_addition<8, 3, 7>(low, 448) | encode_by_addition<8, 3, 7>(high, 448) << 8;
#endif
  }
  static Code encode(float value) { return static_cast<Code>(encode_pair(value, 0)); }
};

struct e5m2 {
  using Code = u8;
  static float decode(Code code) { return f16::decode(static_cast<u16>(code << 8)); }
  static u32 encode_pair(float low, float high) {
#if __CUDA_ARCH__ >= 890
    u16 pair;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return encode_by_addition<8, 2, 15>(low, 57344) | encode_by_addition<8, 2, 15>(high, 57344) << 8;
#endif
  }
  static Code encode(float value) { return static_cast<Code>(encode_pair(value, 0)); }
};

}  // namespace stiletto::element
