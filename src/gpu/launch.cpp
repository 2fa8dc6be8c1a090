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
      limited(sm_count < card.sm_count),
      pdl(options.pdl && !limited && compute_capability >= 90) {}

LaunchShape Target::looping_grid(std::int64_t tiles, int threads) const {
  const std::int64_t blocks = std::min<std::int64_t>(tiles, limited ? sm_count : std::numeric_limits<int>::max());
  return {.grid = {static_cast<unsigned>(blocks), 1, 1}, .threads = static_cast<unsigned>(threads), .pdl = pdl};
}

bool must_split(const PlanOptions& options) {
  return options.split_k_slices > 1 ||
         (options.split_k != SplitK::automatic && options.split_k != SplitK::none && options.split_k_slices == 0);
}

Strided bind_tensor(const void* data, const Storage& storage) {
  return {const_cast<void*>(data), storage.batch_stride, storage.row_stride, storage.column_stride};
}

Strided bind_scales(const Bindings::Operand& operand, const Source& source) {
  return source.scales ? bind_tensor(operand.scales, source.scales->storage) : Strided{};
}

void bind_epilogue(std::span<const Argument> from, bool swapped, const Call& call, InputArgument* to) {
  for (const Argument& argument : from) {
    using Kind = Argument::Kind;
    const auto [data, value] = argument.kind == Kind::constant
                                   ? Bindings::Input{}
                                   : find(argument.stored.place, call.bindings, call.workspace);
    switch (argument.kind) {
      case Kind::value: to->value = static_cast<float>(value); break;
      case Kind::seed: to->whole = static_cast<i64>(value); break;
      case Kind::constant: to->whole = argument.number; break;
      case Kind::tensor:
      case Kind::logical_tensor:
        to->tensor = bind_tensor(static_cast<const std::byte*>(data) + argument.number, argument.storage(swapped));
    }
    ++to;
  }
}

}  // namespace stiletto::gpu
