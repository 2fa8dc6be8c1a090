#pragma once

#include <cstdint>

#include "stiletto/data_type.h"

namespace stiletto {

double decode(DataType type, std::uint64_t code);

// Rounds once, to nearest even. FP8 saturates, as the GPU's instructions do; wider floats overflow to infinity.
std::uint64_t encode(DataType type, double value);

// Element `index` of an array in host memory, which need not be aligned.
double load_element(DataType type, const void* data, std::int64_t index);
void store_element(DataType type, void* data, std::int64_t index, double value);

}  // namespace stiletto
