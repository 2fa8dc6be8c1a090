#include "gpu/hopper/feeding.h"

#include <fmt/core.h>

#include <algorithm>

namespace stiletto::gpu {
namespace {

HopperConfig::Sidecar sidecar_for(const SidecarSource& source, const HopperConfig& config) {
  const int bits = bits_of(source.type), rows = config.tiling.result_rows();
  const int blocks = static_cast<int>(divide_up(std::int64_t{config.step_depth()}, source.block_depth));
  const bool along_k = source.lines.along_rows;
  return {.part = source.part,
          .type = source.type,
          .along_k = along_k,
          .block_depth = std::min(source.block_depth, std::int64_t{1} << 31),
          .lines = along_k ? rows : blocks,
          .line_bytes = along_k ? std::max(16, blocks * bits / 8) : rows * bits / 8};
}

}  // namespace

std::optional<std::string> fit_feeding(HopperConfig& config, const Contraction& contraction) {
  const int depth = config.step_depth(), run = config.reading.run > 0 ? config.reading.run : depth;
  const bool is_sparse = config.reading.feed == Feed::positions;
  config.a.line_bytes = depth * bits_of(config.a.type) / (is_sparse ? 16 : 8);
  if (config.a.line_bytes > int{step_bytes}) return "a step of A is longer than a swizzled line";
  if (config.tiling.shifts > 1 && contraction.batch_invariant) return "two shifts sum in another order";
  if (depth % run != 0) return fmt::format("a step is shorter than the {} values of K that are summed at a time", run);

  // The two sets of registers take turns, so a step has an even number of batches.
  const int instruction = config.instruction_depth();
  const int most = config.tiling.columns() <= 64 && config.register_limit() > 160 ? 8 : 4;
  config.batch = std::min({most, run / instruction, config.tiling.slabs * depth / instruction / 2});

  if (config.tiling.slabs * depth / instruction / config.batch > 16) return "its steps would be too long to compile";

  for (const SidecarSource& source : sidecars_of(contraction, config.reading)) {
    const std::int64_t block = source.block_depth, per_register = 32 / bits_of(config.reading.values);
    if (block != Block::whole &&
        (std::max<std::int64_t>(block, depth) % std::min<std::int64_t>(block, depth) != 0 || block < 4 * per_register))
      return fmt::format("blocks of {} values of K do not fit steps of {}", block, depth);
    if (config.a.halves > 1 && !source.lines.along_rows && contraction.m / 2 * bits_of(source.type) % 128 != 0)
      return "the scales of the second half do not start on 16 bytes";
    config.sidecars.push_back(sidecar_for(source, config));
  }
  return std::nullopt;
}

}  // namespace stiletto::gpu
