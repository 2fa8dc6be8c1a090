// Persistent GEMM for Hopper: each thread block walks over output tiles, or parts of them, until none are left.
//
//   global --TMA--> ring of shared stages --wgmma--> registers --epilogue--> staging --TMA--> global
//
// The first warpgroups multiply and a few more warps load, so the next tile arrives while this one ends, and this one
// is stored while the next is multiplied. The planner guarantees K > 0, operands that TMA can address, and work for
// every block.
#pragma once

#include "gpu/kernels/hopper/gathering_loader.cuh"
#include "gpu/kernels/hopper/list_members.cuh"
#include "gpu/kernels/hopper/operand_loader.cuh"
#include "gpu/kernels/hopper/result_writer.cuh"
#include "gpu/kernels/hopper/scale_loader.cuh"
#include "gpu/kernels/hopper/tile_queue.cuh"

namespace stiletto::gpu {

template <class Config, class Cursor, class Loop>
void consume_whole_tiles(const typename Config::Arguments& arguments, u32 warp) {
  const u32 staging = SharedLayout<Config>::address(SharedLayout<Config>::staging);
  if (const Cursor tile(arguments.product.work); !Config::Tiles::are_queued || !tile.done())
    consume_tiles(Loop(warp), ResultWriter<Config>(arguments, warp, staging), tile);
}

// `Consume` multiplies what `Cursor` steps through. If that is a queue, `Search` fills it.
template <class Config, class Cursor, auto Consume, class Search = void>
void hopper_gemm(const typename Config::Arguments& arguments) {
  constexpr u32 operand_warp = 4 * Config::consumers * Config::teams * Config::shifts, scale_warp = operand_warp + 1;
  constexpr u32 search_warp = scale_warp + (SharedLayout<Config>::scale_bytes > 0 ? 1 : 0);
  const u32 warp = warp_index();

  if (warp == operand_warp && elect_one()) {
    const auto prefetch_maps = [](const HopperOperand& operand, u32 halves) {
      if (operand.edge > 0) prefetch_tensor_map(operand.map);
      if (operand.edge_rows > 0 || halves > 1) prefetch_tensor_map(operand.second_map);
    };
    if (!Config::A::is_gathered) prefetch_maps(arguments.product.a, Config::A::halves);
    if (!Config::B::is_gathered) prefetch_maps(arguments.product.b, Config::B::halves);
#pragma unroll
    for (int map = 0; map < Config::Output::maps + Config::Sidecars::size; ++map)
      prefetch_tensor_map(arguments.maps[map]);
  }
  if (threadIdx.x == 0) {
    if constexpr (Config::Tiles::are_queued) QueuePlace<Config>::initialize_barriers();
    Stage<Config>::initialize_barriers();
  }
  __syncthreads();
  if constexpr (Cluster<Config>::size > 1) synchronize_cluster();

  if (warp >= operand_warp) {
    if constexpr (Config::trades_registers) shrink_registers<Config::producer_registers>();
    if (warp == operand_warp) {
      if (elect_one()) load_operands<Config, typename Cursor::ForOneThread>(arguments);
    } else if (warp > search_warp) {
      if constexpr (Config::gathering_warps > 0)
        gather_rows<Config, Cursor>(arguments.product, threadIdx.x - 32 * (search_warp + 1));
    } else if (warp == search_warp) {
      if constexpr (Config::Tiles::are_queued) queue_tiles<Config, Search>(arguments);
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
