#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "gpu/fusion.h"
#include "gpu/kernels/arguments.cuh"
#include "prepare/preparation.h"
#include "problem/contraction.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "stiletto/planning.h"

namespace stiletto::gpu {

// The part of a card that a plan may use.
struct Target {
  Target(const GpuProperties& card, const PlanOptions& options);

  // The grid of a kernel whose blocks loop over `tiles`.
  LaunchShape looping_grid(std::int64_t tiles, int threads) const;

  prepare::Site site() const { return {Device::cuda(gpu), compute_capability, limited ? sm_count : 0, pdl}; }

  int gpu;
  int compute_capability;
  int sm_count;
  int shared_bytes;
  bool limited;  // Some SMs must stay free.
  bool pdl;
};

// Whether the options rule out plans that leave K whole.
bool must_split(const PlanOptions& options);

// One call on its way through a plan's launches. A launch may point an operand elsewhere for those that follow.
struct Call {
  Bindings::Operand a, b;
  const Bindings& bindings;
  std::byte* workspace;
  Stream stream;
};

// One kernel of a plan, with all that is known before the pointers are.
class Launch {
 public:
  virtual ~Launch() = default;

  virtual KernelSource source() const = 0;
  virtual unsigned shared_bytes() const { return 0; }
  virtual void enqueue(const Kernel& kernel, Call& call) const = 0;
};

Strided bind_tensor(const void* data, const Storage& storage);
Strided bind_scales(const Bindings::Operand& operand, const Source& source);
void bind_epilogue(std::span<const Argument> from, bool swapped, const Call& call, InputArgument* to);

}  // namespace stiletto::gpu
