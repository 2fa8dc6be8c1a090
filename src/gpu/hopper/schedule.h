// How a contraction's tiles are spread over the card. None of it is part of a kernel's source.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/hopper/config.h"

namespace stiletto::gpu {

struct Split {
  SplitK mode = SplitK::none;
  int slices = 1;
  bool last_wave = false;  // The tiles of the waves before it stay whole.
};

inline bool can_split(const Tiling& tiling) {
  return tiling.cluster_size() == 1 && tiling.teams == 1 && tiling.columns() % 16 == 0;
}

// Those that the options allow, and that could be of any use.
std::vector<Split> splits_to_try(const Contraction& contraction, const Tiling& tiling, const Target& target,
                                 const PlanOptions& options);

struct HopperSchedule {
  HopperSchedule(const Contraction& contraction, const Tiling& tiling, const Split& how, bool swaps,
                 const Target& target);

  // Why it cannot be launched, if so.
  std::optional<std::string> obstacle(const Target& target) const;

  bool uses_slots() const { return split.mode == SplitK::parallel || split.mode == SplitK::stream; }
  u32 clusters() const;  // In the grid for the whole tiles.
  int slices() const;    // The most parts that a tile has.

  Split split;
  Search search;
  bool swapped;
  u32 workers;                // How many clusters of a persistent grid can run at once.
  u32 parts_at_once;          // And how many blocks that share tiles.
  bool a_streams, b_streams;  // That operand is large and read about once, so the time is that of memory.
  HopperWork work{};
};

}  // namespace stiletto::gpu
