// Persistent GEMM for Hopper: each thread block walks over output tiles until none are left.
//
//   global --TMA--> ring of shared stages --wgmma--> registers --epilogue--> staging --TMA--> global
//
// The last warpgroup loads and the others multiply, so the next tile arrives while this one ends, and this one is
// stored while the next is multiplied. The planner guarantees K > 0, operands that TMA can address, and a tile for
// every block.
#pragma once

#include "gpu/kernels/producer.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

template <class Config, class Consumer>
void hopper_gemm(const typename Config::Arguments& arguments) {
  constexpr u32 operand_warp = 4 * Config::consumers, scale_warp = operand_warp + 1;
  constexpr bool trades_registers = Config::consumers > 1;
  const u32 warp = warp_index();

  if (warp == operand_warp && elect_one()) {
    prefetch_tensor_map(arguments.a_map);
    prefetch_tensor_map(arguments.b_map);
    if constexpr (Config::Output::by_tma) prefetch_tensor_map(arguments.output_map);
  }
  if (threadIdx.x == 0) Stage<Config>::initialize_barriers();
  __syncthreads();
  if constexpr (Cluster<Config>::size > 1) synchronize_cluster();
  let_next_kernel_start();

  if (warp >= operand_warp) {
    if constexpr (trades_registers) shrink_registers<Config::producer_registers>();
    wait_for_previous_kernel();
    if (warp == operand_warp) {
      if (elect_one()) load_operands<Config>(arguments);
    } else if (SharedLayout<Config>::scale_bytes > 0 && warp == scale_warp) {
      load_scales<Config>(arguments);
    }
  } else {
    if constexpr (trades_registers) grow_registers<Config::consumer_registers>();
    wait_for_previous_kernel();
    Consumer(arguments, warp).run();
  }
}

}  // namespace stiletto::gpu
