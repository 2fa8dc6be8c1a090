// Conversion of contiguous runs in host memory, on this thread, with the CPU's widest vectors.
#pragma once

#include <cstdint>

#include "stiletto/data_type.h"

namespace stiletto {

// Both start at element `first` of the typed array, which need not be aligned, and agree bit for bit with scalar.h.
void widen(DataType type, const void* from, std::int64_t first, std::int64_t count, float* to);
void narrow(const float* from, std::int64_t count, DataType type, void* to, std::int64_t first);

}  // namespace stiletto
