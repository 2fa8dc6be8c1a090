// GEMM for every GPU from sm_80 on, and for every plain contraction: any strides and alignment, groups, and K = 0.
//
// All warps of a block do the same: they copy, multiply, and then write the tile. Blocks that share an SM hide each
// other's pauses. Indices into global memory have 64 bits.
#pragma once

#include "gpu/kernels/portable/pipeline.cuh"
#include "gpu/kernels/portable/slices.cuh"
#include "gpu/kernels/portable/tile_writer.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu::portable {

template <class Config, class Product>
__forceinline__ void gemm(const typename Config::Arguments& arguments) {
  const ProductArguments& product = arguments.product;
  let_next_kernel_start();
  wait_for_previous_kernel();
  WorkFinder<Config> finder(arguments);
  // The main loop has no registers to spare for this.
  static_assert(sizeof(Work<Config>) <= work_bytes);
  Work<Config>& work = *reinterpret_cast<Work<Config>*>(shared_memory);
  for (u64 position = blockIdx.x;; position += gridDim.x) {
    Work<Config> found;
    if (!finder.find(position, found)) return;
    if (!finder.matters(found)) continue;
    if (threadIdx.x == 0) work = found;
    __syncthreads();
    if (product.phase == Phase::add_slices)
      Slots<Config>(product, work).add(work.part);
    else
      Pipeline<Config, Product>(product, work).run();
    __syncthreads();
    if (product.phase == Phase::store_slices)
      Slots<Config>(product, work).store(work.part);
    else
      TileWriter<Config>(arguments).write(work);
    __syncthreads();
  }
}

}  // namespace stiletto::gpu::portable
