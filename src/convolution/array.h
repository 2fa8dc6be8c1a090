// A view of a tensor whose address is known only during a call.
#pragma once

#include <cstdint>

#include "prepare/steps.h"
#include "problem/images.h"
#include "stiletto/tensor.h"

namespace stiletto::convolution {

using prepare::Address;
using prepare::Located;

// Moves the first element on by so many, which take whole bytes.
void advance(Located& located, std::int64_t elements);

// Only `view` and `image` follow an interleaved axis.
struct Array {
  Array(const Located& first, const Image& image)
      : start{first.address, {.type = first.storage.type, .alignment = first.storage.alignment}},
        shape(image.shape),
        strides(image.strides),
        interleave(image.interleave) {}

  DataType type() const { return start.storage.type; }
  Image image() const { return {shape, strides, interleave}; }
  TensorView view() const;  // Its pointer says only how it is aligned.
  Storage storage(std::int64_t batch_stride, std::int64_t row_stride, std::int64_t column_stride) const;

  // `count` places of an axis, `step` apart.
  Array slice(int axis, std::int64_t first, std::int64_t count, std::int64_t step = 1) const;
  Array reversed(int axis) const { return slice(axis, shape[axis] - 1, shape[axis], -1); }
  // With two axes in place of one, of which the first has this length.
  Array split(int axis, std::int64_t parts) const;
  Array swapped(int first, int second) const;

  // Whether neighbours along that axis are so in memory; and whether all such lines also start on 16 bytes.
  bool runs_along(int axis) const;
  bool has_aligned_lines(int axis) const;
  // The same stride for an axis of any length but 1. For that, one which a kernel that needs aligned lines takes.
  std::int64_t usable_stride(int axis) const;

  Located start;
  Extents shape, strides;
  Interleave interleave;
};

}  // namespace stiletto::convolution
