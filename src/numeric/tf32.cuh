// The split of an F32 into two TF32, for host and device code alike. Three TF32 products of such parts are nearly as
// accurate as one F32 product.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto {

struct Tf32Parts {
  float large, small;
};

// To nearest even, for a finite value. It saturates, or the split of the largest values would be infinity minus itself.
constexpr float round_to_finite_tf32(float value) {
  const u32 bits = __builtin_bit_cast(u32, value);
  const u32 rounded = (bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU;
  return __builtin_bit_cast(float, (rounded & 0x7fffffff) == 0x7f800000 ? rounded - 0x2000 : rounded);
}

// The sum of the parts is within 2^-22 of the value, relatively, unless the small part is subnormal.
// Infinity and NaN have a small part of 0.
constexpr Tf32Parts split_tf32(float value) {
  const u32 magnitude = __builtin_bit_cast(u32, value) & 0x7fffffff;
  if (magnitude >= 0x7f800000) return {magnitude == 0x7f800000 ? value : __builtin_bit_cast(float, 0x7fffe000U), 0};
  const float large = round_to_finite_tf32(value);
  return {large, round_to_finite_tf32(value - large)};
}

}  // namespace stiletto
