#pragma once

#include <span>

#include "array.h"

namespace stiletto::python {

// Any number of batch axes, as launches that have one. The longest run of axes that every array steps through evenly
// becomes that axis, and each combination of the others is a launch.
class Batches {
 public:
  // The arrays' batch axes must broadcast to `batch`. If that is empty, an array of more than two axes is an image.
  Batches(const Shape& batch, std::span<Array* const> arrays);

  std::int64_t launches() const { return launches_; }

  TensorView view(const Array& array, std::int64_t launch) const;
  Pieces pieces(const Array& array, std::int64_t launch) const;
  OperandView view(const ArrayOperand& operand, std::int64_t launch) const;

  // The library sees one launch at a time, so it would miss an output that overlaps another launch's memory. The
  // output may be exactly `twin`.
  void check_apart(const Array& output, std::span<Array* const> arrays, const Array* twin = nullptr) const;

 private:
  Shape whole_;                // The batch axes, then two that stand for a matrix.
  int first_ = 0, last_ = -3;  // Of the run, from the end of `whole_`.
  std::int64_t launches_ = 1;
};

}  // namespace stiletto::python
