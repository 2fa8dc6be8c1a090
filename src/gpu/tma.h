// What TMA can address, and how a matrix looks to it.
#pragma once

#include <cstdint>

#include "problem/contraction.h"
#include "runtime/tensor_map.h"

namespace stiletto::gpu {

// A batch of matrices with its axes in the order of memory: lines of neighbouring elements. Elements of under 8
// bits count in bytes.
struct Lines {
  Lines(const Storage& storage, std::int64_t batches, std::int64_t rows, std::int64_t columns);

  bool tma_can_load() const;
  bool tma_can_store() const;

  // For boxes of `box_lines` lines of `box_length` elements, under the swizzle that is as wide as those.
  TensorMapShape map_shape(int box_length, int box_lines) const;

  bool along_rows;  // A line is a row. If neither axis is contiguous, this tells the one with the shorter stride.
  int element_bytes, alignment;
  std::int64_t length, count, batch_count;  // A matrix that serves a whole batch is a batch of one.
  std::int64_t element_stride, line_stride, batch_stride;
};

// Those of either operand, if any.
inline const Windows* windows_of(const Contraction& contraction) {
  return contraction.a.windows ? &*contraction.a.windows : contraction.b.windows ? &*contraction.b.windows : nullptr;
}

bool is_tma_stride(std::int64_t stride, int element_bytes);

// Of an operand with so many rows; and of a filter, those of one tap. Of windows they tell only the major.
Lines lines_of(const Source& source, const Contraction& contraction, std::int64_t rows);

}  // namespace stiletto::gpu
