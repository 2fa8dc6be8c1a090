// The table of data types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "numeric/formats.cuh"
#include "stiletto/data_type.h"

namespace stiletto {

struct TypeRow {
  DataType type;
  std::string_view name;
  Format format;  // Of each part, if the type is complex.
  // What NumPy with ml_dtypes, and with it the other frameworks, call the type; and what safetensors does. Empty if
  // they lack it. Rows may share a name if each code of the later one means the same in the first.
  std::string_view numpy_name, safetensors_name;
  DataType part_type = type;

  // A real one, and not the bit of a mask.
  constexpr bool is_integer() const { return part_type == type && !format.is_float() && type != DataType::b1; }
};

// In the order of the enumeration.
// clang-format off
inline constexpr TypeRow type_rows[] = {
    {DataType::f64,   "f64",    formats::f64,   "float64",        "F64"},
    {DataType::f32,   "f32",    formats::f32,   "float32",        "F32"},
    {DataType::tf32,  "tf32",   formats::tf32,  "float32",        "F32"},
    {DataType::f16,   "f16",    formats::f16,   "float16",        "F16"},
    {DataType::bf16,  "bf16",   formats::bf16,  "bfloat16",       "BF16"},
    {DataType::e4m3,  "fe4m3",  formats::e4m3,  "float8_e4m3fn",  "F8_E4M3"},
    {DataType::e5m2,  "fe5m2",  formats::e5m2,  "float8_e5m2",    "F8_E5M2"},
    {DataType::e2m3,  "fe2m3",  formats::e2m3,  "float6_e2m3fn",  "F6_E2M3"},
    {DataType::e3m2,  "fe3m2",  formats::e3m2,  "float6_e3m2fn",  "F6_E3M2"},
    {DataType::e2m1,  "fe2m1",  formats::e2m1,  "float4_e2m1fn",  "F4"},
    {DataType::ue8m0, "fue8m0", formats::ue8m0, "float8_e8m0fnu", "F8_E8M0"},
    {DataType::ue4m3, "fue4m3", formats::ue4m3, "float8_e4m3fn",  "F8_E4M3"},
    {DataType::s2,    "s2",     formats::s2,    "int2",           ""},
    {DataType::s4,    "s4",     formats::s4,    "int4",           ""},
    {DataType::s8,    "s8",     formats::s8,    "int8",           "I8"},
    {DataType::s16,   "s16",    formats::s16,   "int16",          "I16"},
    {DataType::s32,   "s32",    formats::s32,   "int32",          "I32"},
    {DataType::s64,   "s64",    formats::s64,   "int64",          "I64"},
    {DataType::b1,    "b1",     formats::b1,    "bool",           "BOOL"},
    {DataType::u2,    "u2",     formats::u2,    "uint2",          ""},
    {DataType::u4,    "u4",     formats::u4,    "uint4",          ""},
    {DataType::u8,    "u8",     formats::u8,    "uint8",          "U8"},
    {DataType::u16,   "u16",    formats::u16,   "uint16",         "U16"},
    {DataType::u32,   "u32",    formats::u32,   "uint32",         "U32"},
    {DataType::u64,   "u64",    formats::u64,   "uint64",         "U64"},
    {DataType::cf64,  "cf64",   formats::f64,   "complex128",     "",    DataType::f64},
    {DataType::cf32,  "cf32",   formats::f32,   "complex64",      "C64", DataType::f32},
    {DataType::ctf32, "ctf32",  formats::tf32,  "complex64",      "C64", DataType::tf32},
    {DataType::cf16,  "cf16",   formats::f16,   "complex32",      "",    DataType::f16},
    {DataType::cbf16, "cbf16",  formats::bf16,  "bcomplex32",     "",    DataType::bf16},
    {DataType::cs2,   "cs2",    formats::s2,    "",               "",    DataType::s2},
    {DataType::cs4,   "cs4",    formats::s4,    "",               "",    DataType::s4},
    {DataType::cs8,   "cs8",    formats::s8,    "",               "",    DataType::s8},
    {DataType::cs16,  "cs16",   formats::s16,   "",               "",    DataType::s16},
    {DataType::cs32,  "cs32",   formats::s32,   "",               "",    DataType::s32},
    {DataType::cs64,  "cs64",   formats::s64,   "",               "",    DataType::s64},
    {DataType::cu2,   "cu2",    formats::u2,    "",               "",    DataType::u2},
    {DataType::cu4,   "cu4",    formats::u4,    "",               "",    DataType::u4},
    {DataType::cu8,   "cu8",    formats::u8,    "",               "",    DataType::u8},
    {DataType::cu16,  "cu16",   formats::u16,   "",               "",    DataType::u16},
    {DataType::cu32,  "cu32",   formats::u32,   "",               "",    DataType::u32},
    {DataType::cu64,  "cu64",   formats::u64,   "",               "",    DataType::u64},
};
// clang-format on

// Throws for a value outside the enumeration.
const TypeRow& row_of(DataType type);

inline const Format& format_of(DataType type) { return row_of(type).format; }
inline bool is_complex(DataType type) { return row_of(type).part_type != type; }
DataType complex_type_of(DataType part);  // It must have one.

// The first type that has this name in a column such as &TypeRow::numpy_name.
std::optional<DataType> find_type(std::string_view TypeRow::* column, std::string_view name);

// The name in DataType, in `formats` and in `element`, for generated source and kernel names: "e4m3", not "fe4m3".
std::string_view identifier_of(DataType type);

// The memory of `count` packed elements, rounded up to whole bytes. Throws if that is beyond 64 bits.
std::int64_t bytes_of(DataType type, std::int64_t count);

}  // namespace stiletto
