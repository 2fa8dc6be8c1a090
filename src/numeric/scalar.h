// Single elements. The functions that take or give a double throw for a complex type.
#pragma once

#include <cstdint>
#include <string_view>

#include "stiletto/data_type.h"
#include "stiletto/scalar.h"

namespace stiletto {

// Exact, except for integers of more than 53 bits.
double decode(DataType type, std::uint64_t code);

// Rounds once, to nearest even. Integers and floats of up to 8 bits saturate, as the GPU's instructions do; wider
// floats overflow to infinity.
std::uint64_t encode(DataType type, double value);

// Element `index` of an array in host memory, which need not be aligned.
double load_element(DataType type, const void* data, std::int64_t index);
void store_element(DataType type, void* data, std::int64_t index, double value);

// The same for any type, bit for bit.
Scalar load_scalar(DataType type, const void* data, std::int64_t index);
void store_scalar(void* data, std::int64_t index, const Scalar& value);

// Whether parse_scalar can read the text, real or complex, into some type.
bool is_number(std::string_view text);

}  // namespace stiletto
