// The number formats as device types. Each is named like its DataType, and converts with the native instruction.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto::element {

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

}  // namespace stiletto::element
