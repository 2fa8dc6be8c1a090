#include "gpu/hopper/fetching.h"

#include <algorithm>

namespace stiletto::gpu {

// The figures are the best of those tried on an H100. An evict-first policy on a streaming operand is not among the
// choices: it gains only by leaving parts of other calls' operands in L2, which helps a benchmark and no model.
Fetching plan_fetching(Side side, bool is_constant, const Contraction& contraction, const HopperConfig& config,
                       const HopperSchedule& schedule, const Target& target) {
  const bool streams = side == Side::a ? schedule.a_streams : schedule.b_streams;
  const bool other_streams = side == Side::a ? schedule.b_streams : schedule.a_streams;
  const HopperConfig::Operand& operand = side == Side::a ? config.a : config.b;
  const std::int64_t rows =
      (side == Side::a ? contraction.m : contraction.n) * (contraction.groups ? contraction.batch_count : 1);
  const std::int64_t bytes = rows * schedule.work.k_steps * operand.boxes * operand.line_bytes;

  // Wider pieces suit the memory's pages, but make the first step wait longer, so they pay only on a long stream.
  Fetching fetching{.in_wide_pieces = streams && bytes >= 64 << 20};
  if (!target.pdl || (other_streams && !is_constant)) return fetching;

  // Some 64 KiB for each SM bridge the lull in memory traffic between two kernels. Where memory is not the limit, more
  // than one step only delays the first.
  const int step = std::max(config.a.bytes(), config.b.bytes()), resident = config.tiling.resident;
  fetching.head_start.prefetched = streams ? std::clamp((resident > 1 ? 80 << 10 : 64 << 10) / step, 2, 10) : 1;
  // Blocks that can start beside the previous kernel's do better with the prefetch alone.
  if (is_constant && resident == 1)
    fetching.head_start.loaded = std::min(config.stages, std::clamp<int>(schedule.work.k_steps / 2, 4, 12));
  return fetching;
}

}  // namespace stiletto::gpu
