// Finds the kernels of a call for every M by planning each one, as the call itself would.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "library/request.h"
#include "problem/plan.h"
#include "runtime/device.h"

namespace stiletto {

struct NeededKernel {
  KernelSource source;
  std::shared_ptr<const Plan> plan;  // One of those that use it.
};

using NeededKernels = std::map<std::string, NeededKernel>;  // By their keys in the cache.

// For the request's back end or, if one is given, for a card that need not be there. Checks the example.
NeededKernels kernels_for_any_m(const Request& request, const GemmArguments& example, std::int64_t max_m,
                                const GpuProperties* card = nullptr);

// Those of this very call.
NeededKernels kernels_for_call(const Request& request, const GemmArguments& arguments, const GpuProperties& card);

void precompile(const NeededKernels& kernels);

// What the public `warm_up` does.
int warm_up(const Request& request, const GemmArguments& example, std::int64_t max_m);

}  // namespace stiletto
