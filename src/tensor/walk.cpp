#include "tensor/walk.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "numeric/types.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/kernel.h"
#include "runtime/threads.h"
#include "tensor/views.h"

namespace stiletto {

static_assert(Walk::max_rank == Extents::max_rank);

Walk plan_walk(const Extents& shape, const Extents& from_strides, const Extents& to_strides) {
  const std::int64_t count = element_count(shape);
  if (count <= 1) return {.count = count, .rank = 1, .extents = {count}, .strides = {{1, 1}}};

  std::vector<int> axes;
  for (int axis = 0; axis < shape.rank(); ++axis)
    if (shape[axis] > 1) axes.push_back(axis);
  std::ranges::sort(axes, std::greater(), [&](int axis) { return std::abs(to_strides[axis]); });

  Walk walk{.count = count};
  for (const int axis : axes) {
    const Offsets stride{from_strides[axis], to_strides[axis]};
    const bool joins = walk.rank > 0 && walk.strides[walk.rank - 1].from == stride.from * shape[axis] &&
                       walk.strides[walk.rank - 1].to == stride.to * shape[axis];
    if (!joins) walk.extents[walk.rank++] = 1;
    walk.extents[walk.rank - 1] *= shape[axis];
    walk.strides[walk.rank - 1] = stride;
  }
  return walk;
}

void check_walkable(DataType type) {
  if (is_complex(type) || bits_of(type) < 8)
    fail(Status::not_supported, "a tensor of {} cannot be copied or filled; view its bytes as u8", name_of(type));
}

void walk_on_host(const Walk& walk, const std::function<void(const Run&)>& visit) {
  constexpr i64 task_elements = 1 << 16;
  const i64 row = walk.extents[walk.rank - 1];
  parallel_for(divide_up(walk.count, task_elements), [&](std::int64_t task) {
    const i64 end = std::min(walk.count, (task + 1) * task_elements);
    for (i64 position = task * task_elements; position < end;) {
      const i64 count = std::min(row - position % row, end - position);
      visit({walk.offsets_at(position), walk.strides[walk.rank - 1], count});
      position += count;
    }
  });
}

void walk_on_gpu(const Walk& walk, const KernelSource& source, int gpu, const void* argument) {
  constexpr unsigned threads = 256;
  constexpr i64 blocks_per_sm = 32;
  const auto blocks = std::min(divide_up(walk.count, threads), blocks_per_sm * gpu_properties(gpu).sm_count);
  const GpuScope scope(gpu);
  Kernel::load(source, gpu)
      .launch({.grid = {static_cast<unsigned>(blocks), 1, 1}, .threads = threads}, nullptr, argument);
  synchronize(Device::cuda(gpu));
}

}  // namespace stiletto
