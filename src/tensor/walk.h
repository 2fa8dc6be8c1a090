#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/compiler.h"
#include "stiletto/tensor.h"
#include "tensor/walk.cuh"

namespace stiletto {

struct WalkOptions {
  // Without it Offsets::index is 0, and more axes can be joined.
  bool indexed = false;
  // If `to` is complex, visits its two parts as elements, with the imaginary one at an odd index. A real `from` is then
  // visited twice.
  bool by_parts = false;
};

// Walks that visit each element of two views of one shape once: one for plain views, up to four if groups end early,
// and none without elements. Axes that follow each other on all sides are joined.
std::vector<Walk> plan_walks(const TensorView& from, const TensorView& to, WalkOptions options = {});

// The walk's axes as each view lies in memory, innermost first.
std::vector<int> axes_of_to(const Walk& walk);
std::vector<int> axes_of_from(const Walk& walk);

// Tiles of 2^tile_bits places.
TiledWalk cut_into_tiles(const Walk& walk, int tile_bits);

// `count` elements along one axis.
struct Run {
  Offsets first, step;
  std::int64_t count = 0;

  Offsets operator[](std::int64_t position) const { return first + step * position; }
};

// The positions in a run whose elements of `to` share no byte with any outside it, and so need no atomic stores.
std::pair<std::int64_t, std::int64_t> own_bytes(const Run& run, int bits);

// Covers the walk with runs on the CPU's threads, a few tiles that fit the cache to each call.
void walk_on_host(const Walk& walk, const std::function<void(std::span<const Run>)>& visit);

// A kernel that passes its struct of type `arguments` to `function`. `header` declares both.
KernelSource walk_kernel_source(const std::string& name, std::string_view header, std::string_view arguments,
                                std::string_view function, int compute_capability);

// For a kernel that calls walk_in_grid: enough to fill the GPU, and no more.
std::int64_t grid_blocks(const Walk& walk, int gpu);

// Queues a kernel of walk_block_threads threads per block.
void launch_walk(const KernelSource& source, int gpu, std::int64_t blocks, Stream stream, const void* argument);

}  // namespace stiletto
