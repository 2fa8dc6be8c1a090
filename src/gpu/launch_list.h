#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gpu/launch.h"
#include "problem/plan.h"

namespace stiletto::gpu {

// A GPU plan: kernels that run one after the other on the caller's stream.
class LaunchList final : public Plan {
 public:
  struct Contents {
    std::string variant;
    KernelDescription description;
    std::vector<std::shared_ptr<const Launch>> launches;  // None for an empty result.
    std::size_t workspace_bytes = 0;
    bool swaps_operands = false;  // The launches compute the transposed contraction.
    int gpu = 0;
  };

  explicit LaunchList(Contents contents) : contents_(std::move(contents)) {}

  std::string variant() const override { return contents_.variant; }
  KernelDescription describe() const override { return contents_.description; }
  std::size_t workspace_bytes() const override { return contents_.workspace_bytes; }
  std::vector<KernelSource> sources() const override;
  void prepare() const override;
  void run(const Bindings& bindings, void* workspace, Stream stream) const override;

  const std::vector<std::shared_ptr<const Launch>>& all() const { return contents_.launches; }
  // As the first launch gets it.
  Call call_of(const Bindings& bindings, void* workspace, Stream stream) const;

 private:
  Contents contents_;
  mutable std::mutex loading_;
  mutable std::atomic<bool> loaded_ = false;
  mutable std::vector<Kernel> kernels_;
};

}  // namespace stiletto::gpu
