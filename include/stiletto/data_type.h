#pragma once

#include <string_view>

namespace stiletto {

enum class DataType { f64, f32, f16, bf16, e4m3, e5m2 };

// The name that the command line prints, such as "bf16" or "fe4m3".
std::string_view name_of(DataType type);

// Reads any spelling of a type's name ("e4m3", "fe4m3", "FE4M3"). Throws for an unknown one.
DataType parse_data_type(std::string_view name);

int bits_of(DataType type);

}  // namespace stiletto
