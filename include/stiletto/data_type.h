#pragma once

#include <string_view>

namespace stiletto {

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"  // GCC takes DataType::u8 to hide a type named u8.
// clang-format off

// Types of under 8 bits are packed without gaps, from the lowest bit of each byte. A complex element is its real part,
// then its imaginary part. docs/formats.md describes each type.
enum class DataType {
  f64, f32, tf32, f16, bf16, e4m3, e5m2, e2m3, e3m2, e2m1,
  ue8m0, ue4m3,  // Scales, which have no sign.
  s2, s4, s8, s16, s32, s64,
  b1, u2, u4, u8, u16, u32, u64,
  cf64, cf32, ctf32, cf16, cbf16,
  cs2, cs4, cs8, cs16, cs32, cs64,
  cu2, cu4, cu8, cu16, cu32, cu64,
};

// clang-format on
#pragma GCC diagnostic pop

// The name that the command line prints, such as "bf16" or "fe4m3".
std::string_view name_of(DataType type);

// Reads any spelling of a type's name ("e4m3", "fe4m3", "FE4M3"). Throws for an unknown one.
DataType parse_data_type(std::string_view name);

// Of one element in memory: 6 for e2m3, 32 for tf32, 128 for cf64.
int bits_of(DataType type);

}  // namespace stiletto
