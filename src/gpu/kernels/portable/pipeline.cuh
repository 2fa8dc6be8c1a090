// Multiplies one tile, and leaves its sums in shared memory.
//
//   global --cp.async--> ring of stages --a slice ahead--> registers --mma.sync or FMA--> sums
//
// There is one barrier in each step, just before its last slice. By then every warp has that slice in registers, so the
// barrier both shows the next stage's panels and frees this one's. A stage's scales are still read after it, so they
// are written only one step ahead, into a ring of at least three.
#pragma once

#include "gpu/kernels/portable/block_loader.cuh"
#include "gpu/kernels/portable/window_loader.cuh"

namespace stiletto::gpu::portable {

template <class Config, class Product>
class Pipeline {
  using A = typename Config::A;
  using B = typename Config::B;
  static constexpr int stages = Config::stages, slices = Product::slices;
  static_assert(stages >= 3 && slices % 2 == 0);

 public:
  Pipeline(const ProductArguments& product, const Work<Config>& work)
      : a_(product.a, product.gather, work, work.a),
        b_(product.b, product.gather, work, work.b),
        a_scales_(product.a.scales, product.gather, work, work.a),
        b_scales_(product.b.scales, product.gather, work, work.b),
        b_zero_points_(product.b.zero_points, product.gather, work, work.b),
        a_positions_(product.a.positions, product.gather, work, work.a),
        b_positions_(product.b.positions, product.gather, work, work.b),
        steps_(work.depths.steps(Config::depth)) {}

  __forceinline__ void run() {
    fill();
    Product product;
    typename Product::Fragments fragments[2];
    u32 stage = shared_start(), free_stage = stage + (stages - 1) * Config::stage_bytes;
    product.read(stage, 0, fragments[0]);
#pragma unroll 1
    for (int step = 0; step < steps_; ++step) {
      copy(free_stage, step + stages - 1);
#pragma unroll
      for (int slice = 0; slice < slices - 1; ++slice) {
        product.read(stage, slice + 1, fragments[(slice + 1) % 2]);
        product.multiply(stage, slice, fragments[slice % 2]);
      }
      const u32 next = after(stage);
      open(next, step + 1);
      product.read(next, 0, fragments[0]);
      product.multiply(stage, slices - 1, fragments[1]);
      free_stage = stage, stage = next;
    }
    __syncthreads();
    product.leave_in_shared_memory();
  }

 private:
  static u32 after(u32 stage) {
    return stage == shared_start() + (stages - 1) * Config::stage_bytes ? shared_start() : stage + Config::stage_bytes;
  }

  // All at once. Between the multiplies they were slower on the H100, and made ptxas put FMAs' registers in one bank.
  __forceinline__ void copy(u32 stage, int step) {
    if (step < steps_) a_.copy(stage, step), b_.copy(stage, step);
    commit_copies();
  }

  __forceinline__ void fetch_blocks(int step) {
    a_scales_.fetch(step), b_scales_.fetch(step), b_zero_points_.fetch(step);
    a_positions_.fetch(step), b_positions_.fetch(step);
  }

  // Returns when all of the oldest stage can be read.
  __forceinline__ void open(u32 stage, int step) {
    a_scales_.publish(stage), b_scales_.publish(stage), b_zero_points_.publish(stage);
    a_positions_.publish(stage), b_positions_.publish(stage);
    fetch_blocks(step + 1);
    wait_for_copies<stages - 2>();
    __syncthreads();
  }

  __forceinline__ void fill() {
    fetch_blocks(0);
#pragma unroll 1
    for (int step = 0; step < stages - 1; ++step) copy(shared_start() + step * Config::stage_bytes, step);
    open(shared_start(), 0);
  }

  typename A::template Loader<Config> a_;
  typename B::template Loader<Config> b_;
  BlockLoader<Config, A, typename A::Scales> a_scales_;
  BlockLoader<Config, B, typename B::Scales> b_scales_;
  BlockLoader<Config, B, typename B::ZeroPoints> b_zero_points_;
  BlockLoader<Config, A, typename A::Positions> a_positions_;
  BlockLoader<Config, B, typename B::Positions> b_positions_;
  const int steps_;
};

}  // namespace stiletto::gpu::portable
