// The tensors of one problem, filled, in as many copies as honest timing needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "profiler/timing.h"
#include "stiletto/operation.h"
#include "tensor/fill.h"

namespace stiletto::profiler {

struct WorkloadOptions {
  double alpha = 1, beta = 0;
  // Tensor cores run faster on zeros and small whole numbers, which draw less power.
  Distribution values = Distribution::gaussian(0, 1);
  Distribution scales = Distribution::uniform(0.5, 1.5);
  std::uint64_t seed = 2019;
  int copy_count = 0;  // 0: on a GPU, enough that the inputs do not stay in L2; on the host, one.
};

// Every tensor starts on 256 bytes. Inputs are tightly packed in the problem's layouts, and outputs have the strides of
// `outputs_of` and the shape [batch, rows, columns]. All copies hold the same values.
class Workload {
 public:
  Workload(const GemmProblem& problem, Device device, const WorkloadOptions& options = {});

  const GemmProblem& problem() const { return problem_; }
  Device device() const { return device_; }
  int copy_count() const { return static_cast<int>(copies_.size()); }
  const GemmArguments& arguments(int copy = 0) const { return copies_[copy]; }
  std::span<const GemmArguments> copies() const { return copies_; }

  // Sets every bit of the first copy's outputs, which is NaN in a type that has one, so that an element that is not
  // written cannot pass for right.
  void poison_output() const;

 private:
  GemmProblem problem_;
  Device device_;
  std::shared_ptr<void> memory_;
  std::vector<GemmArguments> copies_;
};

// D, then the extra ones.
std::vector<TensorView> outputs_in(const GemmArguments& arguments);

// Compiles `operation` and allocates its workspace now. The workload must outlive the result.
Launch launch_of(const Operation& operation, const Workload& workload);

}  // namespace stiletto::profiler
