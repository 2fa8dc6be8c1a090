// The table of data types.
#pragma once

#include <cstdint>
#include <string_view>

#include "numeric/formats.cuh"
#include "stiletto/data_type.h"

namespace stiletto {

struct TypeRow {
  DataType type;
  std::string_view name;
  Format format;              // Of each part, if the type is complex.
  DataType part_type = type;  // Likewise.

  // A real one, and not the bit of a mask.
  constexpr bool is_integer() const { return part_type == type && !format.is_float() && type != DataType::b1; }
};

// In the order of the enumeration.
// clang-format off
inline constexpr TypeRow type_rows[] = {
    {DataType::f64,   "f64",    formats::f64},
    {DataType::f32,   "f32",    formats::f32},
    {DataType::tf32,  "tf32",   formats::tf32},
    {DataType::f16,   "f16",    formats::f16},
    {DataType::bf16,  "bf16",   formats::bf16},
    {DataType::e4m3,  "fe4m3",  formats::e4m3},
    {DataType::e5m2,  "fe5m2",  formats::e5m2},
    {DataType::e2m3,  "fe2m3",  formats::e2m3},
    {DataType::e3m2,  "fe3m2",  formats::e3m2},
    {DataType::e2m1,  "fe2m1",  formats::e2m1},
    {DataType::ue8m0, "fue8m0", formats::ue8m0},
    {DataType::ue4m3, "fue4m3", formats::ue4m3},
    {DataType::s2,    "s2",     formats::s2},
    {DataType::s4,    "s4",     formats::s4},
    {DataType::s8,    "s8",     formats::s8},
    {DataType::s16,   "s16",    formats::s16},
    {DataType::s32,   "s32",    formats::s32},
    {DataType::s64,   "s64",    formats::s64},
    {DataType::b1,    "b1",     formats::b1},
    {DataType::u2,    "u2",     formats::u2},
    {DataType::u4,    "u4",     formats::u4},
    {DataType::u8,    "u8",     formats::u8},
    {DataType::u16,   "u16",    formats::u16},
    {DataType::u32,   "u32",    formats::u32},
    {DataType::u64,   "u64",    formats::u64},
    {DataType::cf64,  "cf64",   formats::f64,  DataType::f64},
    {DataType::cf32,  "cf32",   formats::f32,  DataType::f32},
    {DataType::ctf32, "ctf32",  formats::tf32, DataType::tf32},
    {DataType::cf16,  "cf16",   formats::f16,  DataType::f16},
    {DataType::cbf16, "cbf16",  formats::bf16, DataType::bf16},
    {DataType::cs2,   "cs2",    formats::s2,   DataType::s2},
    {DataType::cs4,   "cs4",    formats::s4,   DataType::s4},
    {DataType::cs8,   "cs8",    formats::s8,   DataType::s8},
    {DataType::cs16,  "cs16",   formats::s16,  DataType::s16},
    {DataType::cs32,  "cs32",   formats::s32,  DataType::s32},
    {DataType::cs64,  "cs64",   formats::s64,  DataType::s64},
    {DataType::cu2,   "cu2",    formats::u2,   DataType::u2},
    {DataType::cu4,   "cu4",    formats::u4,   DataType::u4},
    {DataType::cu8,   "cu8",    formats::u8,   DataType::u8},
    {DataType::cu16,  "cu16",   formats::u16,  DataType::u16},
    {DataType::cu32,  "cu32",   formats::u32,  DataType::u32},
    {DataType::cu64,  "cu64",   formats::u64,  DataType::u64},
};
// clang-format on

// Throws for a value outside the enumeration.
const TypeRow& row_of(DataType type);

inline const Format& format_of(DataType type) { return row_of(type).format; }
inline bool is_complex(DataType type) { return row_of(type).part_type != type; }

// The name in DataType, in `formats` and in `element`, for generated source and kernel names: "e4m3", not "fe4m3".
std::string_view identifier_of(DataType type);

// The memory of `count` packed elements, rounded up to whole bytes. Throws if that is beyond 64 bits.
std::int64_t bytes_of(DataType type, std::int64_t count);

}  // namespace stiletto
