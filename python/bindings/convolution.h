#pragma once

#include <optional>

#include "array.h"
#include "module.h"
#include "problem/caller.h"
#include "stiletto/convolution.h"

namespace stiletto::python {

// What `conv` and its gradients add to a call. `arguments` is the tuple that _convolution.py puts together.
struct CallConvolution {
  static TensorNames names(nb::handle arguments);

  CallConvolution(nb::handle arguments, const ArrayOperand& a, const ArrayOperand& b);

  // Gives an array that broadcasts against the result all of its axes, unless it is a vector or a matrix.
  void align(Array& array) const;
  // The same for C, which the library does not broadcast.
  void expand(Array& c) const;

  Shape result_shape() const;
  // The shape in which an output of the epilogue is returned, unless it stays a matrix.
  std::optional<Shape> image_of(std::int64_t rows, std::int64_t columns) const;
  Shape result_strides(const Shape& shape) const;

  Convolution geometry;
  bool has_channels_last;  // In a new result.
};

}  // namespace stiletto::python
