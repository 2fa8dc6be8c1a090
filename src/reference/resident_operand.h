#pragma once

#include <cstdint>
#include <memory>

#include "reference/convolution.h"
#include "reference/entries.h"
#include "reference/factor.cuh"
#include "reference/resident_tensor.h"

namespace stiletto::reference {

// An operand with all of its parts, readable on one device.
class ResidentOperand {
 public:
  ResidentOperand(const GemmProblem& problem, const GemmArguments& arguments, Which which, Device device);

  // Its side is `real`.
  Factor factor(const Entry& entry) const;

 private:
  void take_image(const Convolution& convolution, const TensorView& view, Device device);
  void invert(const TensorView& order, std::int64_t batch_count, Device device);

  Which which_;
  std::int64_t k_;
  ResidentTensor elements_, scales_, zero_points_, tensor_scale_, positions_, gather_;
  std::shared_ptr<void> stored_depths_;  // [batch, K]
  Factor common_;                        // All that is the same for every entry.
};

}  // namespace stiletto::reference
