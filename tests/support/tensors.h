// Small tensors, written out.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "stiletto/tensor.h"
#include "tensor/views.h"

namespace stiletto {

inline Tensor tensor_of(DataType type, const Extents& shape, const std::vector<double>& values) {
  Tensor tensor(type, shape);
  write_values(values, tensor);
  return tensor;
}

inline testing::AssertionResult holds(const TensorView& view, DataType type, const Extents& shape,
                                      const std::vector<double>& values) {
  if (view.type == type && view.shape == shape && read_values(view) == values) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it is " << name_of(view.type) << to_string(view.shape) << " "
                                     << testing::PrintToString(read_values(view));
}

}  // namespace stiletto
