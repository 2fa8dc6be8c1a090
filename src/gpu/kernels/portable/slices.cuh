// Split K: the sums of each slice go from shared memory to the workspace, and a second launch adds them in their order.
#pragma once

#include "gpu/kernels/portable/panel.cuh"
#include "gpu/kernels/portable/work.cuh"

namespace stiletto::gpu::portable {

template <class Config>
class Slots {
  using Tile = SumTile<Config>;
  using Sum = typename Config::Sum;
  static constexpr int run = 16 / sizeof(Sum), runs_per_row = Tile::columns / run, per_slot = Tile::rows * runs_per_row;

 public:
  Slots(const ProductArguments& product, const Work<Config>& work)
      : first_(static_cast<Run<Sum, run>*>(product.slots) + work.tile * product.slices * per_slot),
        slices_(product.slices),
        runs_(min(work.a.left(0), Tile::rows) * runs_per_row) {}

  void store(u32 slice) const {
#pragma unroll 1
    for (u32 i = threadIdx.x; i < runs_; i += Config::threads) first_[i64{slice} * per_slot + i] = in_tile(i);
  }

  // The strip's sums become the first rows in shared memory.
  void add(u32 strip) const {
    // A thread's loads from several slices are under way together. Those beyond the strip's last row repeat the first.
    constexpr int passes = strip_rows * runs_per_row / Config::threads;
    static_assert(passes * Config::threads == strip_rows * runs_per_row);
    const Run<Sum, run>* from = first_ + strip * strip_rows * runs_per_row;
    Run<Sum, run> sums[passes] = {};
#pragma unroll(passes > 4 ? 2 : 4)
    for (u32 slice = 0; slice < slices_; ++slice, from += per_slot) {
#pragma unroll
      for (int pass = 0; pass < passes; ++pass) {
        const u32 i = threadIdx.x + pass * Config::threads;
        const Run<Sum, run> more = from[i < runs_ ? i : 0];
#pragma unroll
        for (int j = 0; j < run; ++j) sums[pass].values[j] += more.values[j];
      }
    }
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) in_tile(threadIdx.x + pass * Config::threads) = sums[pass];
  }

 private:
  static Run<Sum, run>& in_tile(u32 i) { return Tile::template at<run>(i / runs_per_row, i % runs_per_row * run); }

  Run<Sum, run>* const first_;
  const u32 slices_, runs_;
};

}  // namespace stiletto::gpu::portable
