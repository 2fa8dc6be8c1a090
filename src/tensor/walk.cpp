#include "tensor/walk.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "numeric/types.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/kernel.h"
#include "runtime/threads.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

static_assert(Walk::max_rank == Extents::max_rank + 3);

struct Axis {
  i64 extent = 0;
  Offsets stride;
};

struct Box {
  Offsets first;
  std::vector<Axis> axes;
};

i64 group_of(const TensorView& view, int axis) { return view.interleave.axis == axis ? view.interleave.group : 1; }

i64 offset_along(const TensorView& view, int axis, i64 coordinate) {
  const i64 group = group_of(view, axis);
  return coordinate / group * view.strides[axis] + coordinate % group;
}

// Writes an axis's coordinates as digits whose units are the larger group, the smaller one and 1. Each digit is a plain
// axis in both views. The first box holds the whole larger groups, the next the smaller ones that are left, and so on.
std::vector<Box> split_axis(const TensorView& from, const TensorView& to, int axis, i64 index_stride) {
  const auto offsets_at = [&](i64 coordinate) {
    return Offsets{offset_along(from, axis, coordinate), offset_along(to, axis, coordinate), coordinate * index_stride};
  };
  const i64 from_group = group_of(from, axis), to_group = group_of(to, axis);
  const i64 units[] = {std::max(from_group, to_group), std::min(from_group, to_group), 1};
  std::vector<Box> boxes;
  i64 start = 0;
  for (int top = 0; top < 3; ++top) {
    const i64 count = (to.shape[axis] - start) / units[top];
    if (count == 0) continue;
    Box& box = boxes.emplace_back(Box{offsets_at(start), {}});
    for (int digit = top; digit < 3; ++digit) {
      const i64 extent = digit == top ? count : units[digit - 1] / units[digit];
      if (extent > 1) box.axes.push_back({extent, offsets_at(units[digit])});
    }
    start += count * units[top];
  }
  return boxes;
}

std::vector<Box> product(const std::vector<Box>& left, const std::vector<Box>& right) {
  std::vector<Box> boxes;
  for (const Box& one : left)
    for (const Box& other : right) {
      Box& box = boxes.emplace_back(Box{one.first + other.first, one.axes});
      box.axes.insert(box.axes.end(), other.axes.begin(), other.axes.end());
    }
  return boxes;
}

void split_into_parts(Box& box, bool from_is_complex, bool indexed) {
  const auto in_parts = [&](Offsets offsets) {
    return Offsets{from_is_complex ? 2 * offsets.from : offsets.from, 2 * offsets.to, 2 * offsets.index};
  };
  box.first = in_parts(box.first);
  for (Axis& axis : box.axes) axis.stride = in_parts(axis.stride);
  box.axes.push_back({2, {from_is_complex ? 1 : 0, 1, indexed ? 1 : 0}});
}

Walk order_and_join(Box box, bool indexed) {
  if (box.axes.empty()) box.axes.push_back({1, {1, 1, indexed ? 1 : 0}});
  for (Axis& axis : box.axes) {
    if (axis.stride.to >= 0) continue;
    box.first = box.first + axis.stride * (axis.extent - 1);
    axis.stride = axis.stride * -1;
  }
  std::ranges::sort(box.axes, std::greater(), [](const Axis& axis) { return axis.stride.to; });

  Walk walk{.count = 1, .first = box.first};
  for (const auto& [extent, stride] : box.axes) {
    if (walk.rank == 0 || walk.strides[walk.rank - 1] != stride * extent) walk.extents[walk.rank++] = 1;
    walk.extents[walk.rank - 1] *= extent;
    walk.strides[walk.rank - 1] = stride;
    walk.count *= extent;
  }
  return walk;
}

int bits_to_cover(const Walk& walk, int axis) { return std::bit_width(static_cast<u64>(walk.extents[axis] - 1)); }

void append_runs(const TiledWalk& tiles, i64 tile, std::vector<Run>& runs) {
  Walk starts = tiles.walk;
  starts.first = tiles.locate(tile, [&](int axis, i64 extent) { starts.extents[axis] = extent; });
  // Runs follow the innermost axis that is long enough to repay their cost, or else the longest.
  const auto worth = [&](int axis) { return std::min<i64>(starts.extents[axis], 8); };
  int along = starts.rank - 1;
  for (int axis = along - 1; axis >= 0; --axis)
    if (worth(axis) > worth(along)) along = axis;
  const Offsets step = starts.strides[along];
  const i64 count = std::exchange(starts.extents[along], 1);
  starts.count = std::reduce(starts.extents, starts.extents + starts.rank, i64{1}, std::multiplies());
  for (i64 position = 0; position < starts.count; ++position)
    runs.push_back({starts.offsets_at(position), step, count});
}

}  // namespace

std::vector<Walk> plan_walks(const TensorView& from, const TensorView& to, WalkOptions options) {
  if (element_count(to.shape) == 0) return {};
  const Extents index_strides = packed_strides(to.shape);
  std::vector<Box> boxes(1);
  for (int axis = 0; axis < to.shape.rank(); ++axis)
    boxes = product(boxes, split_axis(from, to, axis, options.indexed ? index_strides[axis] : 0));

  std::vector<Walk> walks;
  for (Box& box : boxes) {
    if (options.by_parts && is_complex(to.type)) split_into_parts(box, is_complex(from.type), options.indexed);
    walks.push_back(order_and_join(std::move(box), options.indexed));
  }
  return walks;
}

std::vector<int> axes_of_to(const Walk& walk) {
  std::vector<int> axes(walk.rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  return axes;
}

std::vector<int> axes_of_from(const Walk& walk) {
  std::vector<int> axes = axes_of_to(walk);
  // Subtracting 1 puts broadcast axes last: they read nothing new.
  std::ranges::stable_sort(axes, {}, [&](int axis) { return static_cast<u64>(std::abs(walk.strides[axis].from)) - 1; });
  return axes;
}

TiledWalk cut_into_tiles(const Walk& walk, int tile_bits) {
  TiledWalk tiles{.walk = walk, .tile_count = 1};
  // The views take turns to double the tile, each along its innermost axis that is not yet covered.
  const std::vector<int> orders[] = {axes_of_to(walk), axes_of_from(walk)};
  for (int bit = 0; bit < tile_bits; ++bit) {
    const std::vector<int>& order = orders[bit % 2];
    const auto open =
        std::ranges::find_if(order, [&](int axis) { return tiles.side_bits[axis] < bits_to_cover(walk, axis); });
    ++tiles.side_bits[open == order.end() ? 0 : *open];
  }
  for (int axis = 0; axis < walk.rank; ++axis) {
    tiles.tiles_along[axis] = divide_up(walk.extents[axis], i64{1} << tiles.side_bits[axis]);
    tiles.tile_count *= tiles.tiles_along[axis];
  }
  return tiles;
}

std::pair<std::int64_t, std::int64_t> own_bytes(const Run& run, int bits) {
  if (bits >= 8) return {0, run.count};
  if (run.step.to != 1) return {0, 0};
  // Whatever the width, every eighth element starts a byte.
  const std::int64_t begin = std::min<std::int64_t>(-run.first.to & 7, run.count);
  return {begin, begin + (run.count - begin) / 8 * 8};
}

void walk_on_host(const Walk& walk, const std::function<void(std::span<const Run>)>& visit) {
  constexpr int tile_bits = 14, task_tiles = 4;
  const TiledWalk tiles = cut_into_tiles(walk, tile_bits);
  parallel_for(divide_up(tiles.tile_count, task_tiles), [&](std::int64_t task) {
    std::vector<Run> runs;
    for (i64 tile = task * task_tiles; tile < std::min<i64>(tiles.tile_count, (task + 1) * task_tiles); ++tile)
      append_runs(tiles, tile, runs);
    visit(runs);
  });
}

KernelSource walk_kernel_source(const std::string& name, std::string_view header, std::string_view arguments,
                                std::string_view function, int compute_capability) {
  constexpr std::string_view text = R"(#include "{}"
using namespace stiletto;
extern "C" __global__ void __launch_bounds__(walk_block_threads) {}(const __grid_constant__ {} arguments) {{
  {}(arguments);
}}
)";
  return {name, fmt::format(text, header, name, arguments, function), compute_capability};
}

std::int64_t grid_blocks(const Walk& walk, int gpu) {
  constexpr i64 blocks_per_sm = 32;
  return std::min(divide_up(walk.count, walk_block_threads), blocks_per_sm * gpu_properties(gpu).sm_count);
}

void launch_walk(const KernelSource& source, int gpu, std::int64_t blocks, Stream stream, const void* argument) {
  if (!std::in_range<int>(blocks))
    fail(Status::not_supported, "{} would need {} blocks, more than a GPU can launch; work on the tensor in parts",
         source.name, blocks);
  const GpuScope scope(gpu);
  Kernel::load(source, gpu)
      .launch({.grid = {static_cast<unsigned>(blocks), 1, 1}, .threads = walk_block_threads}, stream, argument);
}

}  // namespace stiletto
