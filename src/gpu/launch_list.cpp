#include "gpu/launch_list.h"

#include <utility>

#include "runtime/threads.h"

namespace stiletto::gpu {

std::vector<KernelSource> LaunchList::sources() const {
  std::vector<KernelSource> sources;
  sources.reserve(contents_.launches.size());
  for (const auto& launch : contents_.launches) sources.push_back(launch->source());
  return sources;
}

void LaunchList::prepare() const {
  if (loaded_.load(std::memory_order_acquire)) return;
  const std::scoped_lock lock(loading_);
  if (loaded_) return;
  kernels_.resize(contents_.launches.size());
  parallel_for(std::ssize(kernels_), [&](std::int64_t i) {
    const Launch& launch = *contents_.launches[i];
    kernels_[i] = Kernel::load(launch.source(), contents_.gpu, launch.shared_bytes());
  });
  loaded_.store(true, std::memory_order_release);
}

Call LaunchList::call_of(const Bindings& bindings, void* workspace, Stream stream) const {
  Call call{bindings.a, bindings.b, bindings, static_cast<std::byte*>(workspace), stream};
  if (contents_.swaps_operands) std::swap(call.a, call.b);
  return call;
}

void LaunchList::run(const Bindings& bindings, void* workspace, Stream stream) const {
  prepare();
  const GpuScope scope(contents_.gpu);
  Call call = call_of(bindings, workspace, stream);
  for (std::size_t i = 0; i < kernels_.size(); ++i) contents_.launches[i]->enqueue(kernels_[i], call);
}

}  // namespace stiletto::gpu
