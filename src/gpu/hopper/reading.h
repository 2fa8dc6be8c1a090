// What the Hopper engine can read as it lies, and the copies that bring everything else within its reach.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gpu/tma.h"
#include "prepare/preparation.h"

namespace stiletto::gpu {

// What wgmma takes from registers; see kernels/hopper/feeds.cuh.
enum class Feed { nothing, decoded, positions };

// How a kernel multiplies a product whose operands are the way round that it has them. Only A can be narrow or sparse.
struct Reading {
  Feed feed = Feed::nothing;
  DataType values = {};       // Those of A, as wgmma gets them.
  bool folds_scales = false;  // A's are multiplied into its values, which stay exact.
  int run = 0;                // Sums move to F32, and are scaled, after so many values of K; with 0, never.
  bool operator==(const Reading&) const = default;
};

// Or why no kernel can. Neither depends on strides or on the number of rows.
std::variant<Reading, std::string> reading_of(const Contraction& oriented);

// How many values of K share a scale; Block::whole if all do.
std::int64_t depth_of(const Scales& scales, const Contraction& contraction);

// A part of A that comes by TMA; see kernels/hopper/sidecars.cuh.
struct SidecarSource {
  prepare::Part part;
  DataType type;
  std::int64_t block_depth;
  Lines lines;
};

std::vector<SidecarSource> sidecars_of(const Contraction& oriented, const Reading& reading);

// Whether groups along K may end within a step, which then needs maps with a window.
bool has_ragged_steps(const Contraction& contraction);

Contraction oriented(Contraction product, bool swapped);

// Types that a kernel can multiply, for one way round or both.
struct Recipe {
  prepare::Preparation preparation;
  std::string suffix;  // Of the plans' names.
};

// Those worth trying. The first is the one that copies least.
std::vector<Recipe> recipes_for(const prepare::Preparation& plain);

// Adds the copies of what TMA cannot address, or wgmma cannot read in its major.
void make_addressable(prepare::Preparation& preparation, const Reading& reading, bool swapped);

}  // namespace stiletto::gpu
