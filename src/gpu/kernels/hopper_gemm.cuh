// Persistent GEMM for Hopper: each thread block walks over output tiles, or parts of them, until none are left.
//
//   global --TMA--> ring of shared stages --wgmma--> registers --epilogue--> staging --TMA--> global
//
// The first warpgroups multiply and two more warps load, so the next tile arrives while this one ends, and this one is
// stored while the next is multiplied. The planner guarantees K > 0, operands that TMA can address, and work for every
// block.
#pragma once

#include "gpu/kernels/operand_loader.cuh"
#include "gpu/kernels/result_writer.cuh"
#include "gpu/kernels/scale_loader.cuh"

namespace stiletto::gpu {

template <class Config, class Loop>
void consume_whole_tiles(const typename Config::Arguments& arguments, u32 warp) {
  const u32 staging = SharedLayout<Config>::address(SharedLayout<Config>::staging);
  consume_tiles(Loop(warp), ResultWriter<Config>(arguments, warp, staging), arguments.product.work);
}

// `Consume` multiplies what `Cursor` steps through.
template <class Config, class Cursor, auto Consume>
void hopper_gemm(const typename Config::Arguments& arguments) {
  constexpr u32 operand_warp = 4 * Config::consumers * Config::teams, scale_warp = operand_warp + 1;
  const u32 warp = warp_index();

  if (warp == operand_warp && elect_one()) {
    const auto prefetch_maps = [](const HopperOperand& operand, u32 halves) {
      if (operand.edge > 0) prefetch_tensor_map(operand.map);
      if (operand.edge_rows > 0 || halves > 1) prefetch_tensor_map(operand.second_map);
    };
    prefetch_maps(arguments.product.a, Config::A::halves);
    prefetch_maps(arguments.product.b, Config::B::halves);
#pragma unroll
    for (int map = 0; map < Config::Output::maps; ++map) prefetch_tensor_map(arguments.maps[map]);
  }
  if (threadIdx.x == 0) Stage<Config>::initialize_barriers();
  __syncthreads();
  if constexpr (Cluster<Config>::size > 1) synchronize_cluster();

  if (warp >= operand_warp) {
    if constexpr (Config::trades_registers) shrink_registers<Config::producer_registers>();
    if (warp == operand_warp) {
      if (elect_one()) load_operands<Config, Cursor>(arguments);
    } else if constexpr (SharedLayout<Config>::scale_bytes > 0) {
      if (warp == scale_warp) load_scales<Config, Cursor>(arguments.product);
    }
  } else {
    if constexpr (Config::trades_registers) grow_registers<Config::consumer_registers>();
    wait_for_previous_kernel();
    Consume(arguments, warp);
  }
}

}  // namespace stiletto::gpu
