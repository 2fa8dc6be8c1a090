#include "gpu/launch.h"

#include <algorithm>
#include <limits>

namespace stiletto::gpu {

// An early block of the next kernel would wait on one of the SMs that a limit is meant to keep free, so a limit turns
// dependent launch off.
Target::Target(const GpuProperties& card, const PlanOptions& options)
    : gpu(options.gpu),
      compute_capability(card.compute_capability),
      sm_count(options.sm_limit > 0 ? std::min(options.sm_limit, card.sm_count) : card.sm_count),
      shared_bytes(card.shared_bytes_per_block),
      l2_bytes(card.l2_bytes),
      limited(sm_count < card.sm_count),
      pdl(options.pdl && !limited && compute_capability >= 90) {}

LaunchShape Target::looping_grid(std::int64_t tiles, int threads) const {
  const std::int64_t blocks = std::min<std::int64_t>(tiles, limited ? sm_count : std::numeric_limits<int>::max());
  return {.grid = {static_cast<unsigned>(blocks), 1, 1}, .threads = static_cast<unsigned>(threads), .pdl = pdl};
}

Strided bind(const void* data, const Storage& storage) {
  return {const_cast<void*>(data), storage.batch_stride, storage.row_stride, storage.column_stride};
}

Strided bind_scales(const Bindings::Operand& operand, const Source& source) {
  return source.scales ? bind(operand.scales, source.scales->storage) : Strided{};
}

void bind_epilogue(const Contraction& contraction, const Bindings& bindings,
                   EpilogueArguments<max_epilogue_inputs>& arguments) {
  arguments.m = contraction.m;
  arguments.n = contraction.n;
  arguments.output = bind(bindings.outputs.front(), contraction.outputs.front());
  for (std::size_t i = 0; i < bindings.inputs.size(); ++i) {
    if (contraction.epilogue.inputs[i].shape == InputShape::value)
      arguments.inputs[i].value = static_cast<float>(bindings.inputs[i].value);
    else
      arguments.inputs[i].tensor = bind(bindings.inputs[i].data, contraction.inputs[i]);
  }
}

}  // namespace stiletto::gpu
