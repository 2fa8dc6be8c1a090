// What the commands say about a tensor that they made.
#pragma once

#include <cstdint>
#include <string>

#include "stiletto/tensor.h"

namespace stiletto::cli {

std::string describe(const TensorView& view);  // "bf16[2, 3]"

// A sum of squares that is kept as a multiple of its largest term, because the squares of doubles can overflow.
class Norm {
 public:
  Norm() = default;

  void add(double value) { add(Norm(value < 0 ? -value : value, 1)); }
  void add(const Norm& other);

  double largest() const { return largest_; }
  double relative_to(const Norm& other) const;

 private:
  Norm(double largest, double squares) : largest_(largest), squares_(squares) {}

  double largest_ = 0, squares_ = 0;
};

// How far rounded values are from their originals. The errors of parts add up to that of the whole.
struct RoundingError {
  Norm signal, error;
  std::int64_t not_finite = 0;  // Values that stopped being finite, or began to be.

  void add(const RoundingError& other);
  double relative() const { return error.relative_to(signal); }
  std::string describe() const;  // "largest error 0.25, relative RMS error 0.013"
};

// The tensors have one shape.
RoundingError measure_error(const TensorView& original, const TensorView& rounded);

}  // namespace stiletto::cli
