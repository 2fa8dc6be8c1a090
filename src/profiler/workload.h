// The tensors of one case, filled, in as many copies as honest timing needs.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "profiler/case.h"
#include "profiler/timing.h"
#include "stiletto/operation.h"
#include "tensor/fill.h"

namespace stiletto::profiler {

struct WorkloadOptions {
  // By default normal, and over the whole range of an operand of integers: tensor cores run faster on zeros and small
  // whole numbers, which draw less power.
  std::optional<Distribution> values = {};
  std::array<double, 3> nonzero_shares = {1, 1, 1};  // Of the random `values` of A, B and C.
  Distribution scales = Distribution::uniform(0.5, 1.5);
  std::uint64_t seed = 2019;
  bool fills_on_host = false;                    // And copies them to the device. The bits are the same.
  int copy_count = 0;                            // 0: enough that the inputs do not stay in the cache.
  std::optional<std::int64_t> cache_bytes = {};  // By default a GPU's L2, and 0 on the host.
  // For each product: A, B and C take the values that these stand for, unless they are sparse or in pieces.
  std::span<const GemmArguments> originals = {};
};

// Every tensor starts on 256 bytes, and is tightly packed in the problem's layout; only the lines of narrow scales and
// of zero points are padded to 16 bytes. Outputs have both axes of a matrix. All copies hold the same values.
class Workload {
 public:
  Workload(Case work, Device device, const WorkloadOptions& options = {});
  Workload(const GemmProblem& problem, Device device, const WorkloadOptions& options = {})
      : Workload(Case{{problem}}, device, options) {}

  const Case& work() const { return work_; }
  Device device() const { return device_; }
  int copy_count() const { return static_cast<int>(arguments_.size() / work_.products.size()); }
  std::span<const GemmArguments> products(int copy = 0) const {
    return std::span(arguments_).subspan(copy * work_.products.size(), work_.products.size());
  }

  // For a case of one product.
  const GemmProblem& problem() const { return work_.problem(); }
  const GemmArguments& arguments(int copy = 0) const { return products(copy).front(); }

  // Of one copy.
  std::size_t input_bytes() const { return input_bytes_; }
  std::size_t output_bytes() const { return output_bytes_; }

  // The first copy as it is now, outputs included, in new memory.
  Workload copy_on(Device device) const;

  // Sets every bit of the first copy's outputs, which is NaN in a type that has one, so that an element that is not
  // written cannot pass for right.
  void poison_output() const;

 private:
  using Contents = std::function<void(const Workload& unfilled)>;

  // `fill` gives the first copy its contents.
  Workload(Case work, Device device, const WorkloadOptions& options, const Contents& fill);

  void take_first_copy_of(const Workload& other) const;

  Case work_;
  Device device_;
  std::shared_ptr<void> memory_;
  std::size_t input_bytes_ = 0, output_bytes_ = 0;  // Of a copy, in this order.
  std::vector<GemmArguments> arguments_;
};

// D, then the extra ones.
std::vector<TensorView> outputs_in(const GemmArguments& arguments);

// As `allocate`, but on the host it also refuses what is not free now, and takes hold of the pages.
std::shared_ptr<void> allocate_checked(Device device, std::size_t bytes);

// Compiles `operation` and allocates its workspace now. The workload must outlive the result.
Launch launch_of(const Operation& operation, const Workload& workload);

}  // namespace stiletto::profiler
