// Conversion of contiguous runs in host memory, on this thread, with the CPU's widest vectors.
//
// A run starts at element `first` of a typed array, which need not be aligned. Results agree bit for bit with
// scalar.h. The source and the destination must not overlap. Packed elements beside a run keep their value, but not
// atomically: threads that write at the same time must each own whole bytes.
#pragma once

#include <cstdint>

#include "stiletto/data_type.h"

namespace stiletto {

struct ConversionPlan;

// For real types. They round like encode().
void widen(DataType type, const void* from, std::int64_t first, std::int64_t count, float* to);
void narrow(const float* from, std::int64_t count, DataType type, void* to, std::int64_t first);

// Any conversion. For stochastic rounding, the run's elements have the indices from `first_index` on.
void convert_run(const ConversionPlan& plan, const void* from, std::int64_t from_first, void* to, std::int64_t to_first,
                 std::int64_t count, std::int64_t first_index = 0);

// One part of split_tf32 of tf32.cuh, for each F32 value.
void large_tf32_parts(const void* from, std::int64_t count, void* to);
void small_tf32_parts(const void* from, std::int64_t count, void* to);

}  // namespace stiletto
