// The encodings of real numbers, for host and device code alike. Conversion, text and tests all read these rows.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto {

// The lowest `count` bits, for a count of 0 to 64.
constexpr u64 low_bits(int count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

enum class Specials {
  infinity_and_nan,  // As in IEEE 754: the highest exponent holds no numbers.
  nan_only,          // Only the code of all ones is not a number.
  none,
};

// From the top, a float is a sign if it has one, the exponent, the mantissa and the padding. Its "magnitude" is the
// exponent and mantissa read as one integer, which grows with the value. Signed integers are in two's complement.
struct Format {
  int bits = 0;  // In memory.
  bool is_signed = false;
  int exponent_bits = 0;  // 0 for an integer.
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::none;
  bool has_subnormals = true;  // A float without them has no zero either.
  int padding_bits = 0;

  bool operator==(const Format&) const = default;

  constexpr bool is_float() const { return exponent_bits > 0; }
  constexpr u64 sign_bit() const { return is_signed ? u64{1} << (bits - 1) : 0; }

  // The rest is for floats.
  constexpr int min_exponent() const { return (has_subnormals ? 1 : 0) - bias; }
  constexpr int max_exponent() const { return static_cast<int>(max_magnitude() >> mantissa_bits) - bias; }
  constexpr u64 magnitude_mask() const { return low_bits(exponent_bits + mantissa_bits); }
  constexpr u64 infinity_magnitude() const { return low_bits(exponent_bits) << mantissa_bits; }
  constexpr u64 max_magnitude() const {
    if (specials == Specials::infinity_and_nan) return infinity_magnitude() - 1;
    return magnitude_mask() - (specials == Specials::nan_only ? 1 : 0);
  }
  // All ones without the sign, as the GPU's instructions write it. In a format without NaN that is the largest value.
  constexpr u64 nan_code() const { return magnitude_mask() << padding_bits; }
};

// Each is named like its DataType.
namespace formats {
// clang-format off
//                             bits  signed  exponent  mantissa  bias  specials                    subnormals  padding
inline constexpr Format f64   = {64, true,   11,       52,       1023, Specials::infinity_and_nan};
inline constexpr Format f32   = {32, true,   8,        23,       127,  Specials::infinity_and_nan};
inline constexpr Format tf32  = {32, true,   8,        10,       127,  Specials::infinity_and_nan, true,       13};
inline constexpr Format f16   = {16, true,   5,        10,       15,   Specials::infinity_and_nan};
inline constexpr Format bf16  = {16, true,   8,        7,        127,  Specials::infinity_and_nan};
inline constexpr Format e4m3  = {8,  true,   4,        3,        7,    Specials::nan_only};
inline constexpr Format e5m2  = {8,  true,   5,        2,        15,   Specials::infinity_and_nan};
inline constexpr Format e2m3  = {6,  true,   2,        3,        1,    Specials::none};
inline constexpr Format e3m2  = {6,  true,   3,        2,        3,    Specials::none};
inline constexpr Format e2m1  = {4,  true,   2,        1,        1,    Specials::none};
inline constexpr Format ue8m0 = {8,  false,  8,        0,        127,  Specials::nan_only,         false};
inline constexpr Format ue4m3 = {8,  false,  4,        3,        7,    Specials::nan_only};

inline constexpr Format s2 = {2, true},  s4 = {4, true},  s8 = {8, true},  s16 = {16, true},  s32 = {32, true},  s64 = {64, true};
inline constexpr Format u2 = {2, false}, u4 = {4, false}, u8 = {8, false}, u16 = {16, false}, u32 = {32, false}, u64 = {64, false};
inline constexpr Format b1 = {1, false};
// clang-format on
}  // namespace formats

}  // namespace stiletto
