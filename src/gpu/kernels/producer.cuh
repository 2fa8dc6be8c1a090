// Fills the ring of stages. One thread drives TMA for the operands, and one warp copies their scales.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/stage_ring.cuh"

namespace stiletto::gpu {

// Loads this block's share of an operand's tile for one step, and sends it to all the blocks that need the tile.
// TMA reads zeros beyond every edge.
template <class Operand>
void load_share(u32 tile, const TensorMap& map, u32 batch, u32 row, u32 step, u32 share, u16 blocks, u32 barrier) {
  constexpr u32 depth = step_bytes / Operand::element_bytes;
  const auto load = [&](u32 to, BoxOrigin at) {
    if constexpr (Operand::shares == 1)
      load_box(to, map, at, barrier);
    else
      multicast_box(to, map, at, barrier, blocks);
  };
  if constexpr (Operand::k_major) {
    const u32 first = share * (Operand::rows / Operand::shares);
    load(tile + first * step_bytes, {step * depth, row + first, batch});
  } else {
    // Each 64 rows are a square of their own, whose lines run across the rows. Shares divide K.
    const u32 first = share * (depth / Operand::shares);
#pragma unroll
    for (u32 square = 0; square < Operand::rows; square += 64)
      load(tile + (square + first) * step_bytes, {row + square, step * depth + first, batch});
  }
}

template <class Config>
void load_operands(const typename Config::Arguments& arguments) {
  using Patch = Cluster<Config>;
  Stage<Config> stage;
  for (TileCursor<Config> tile(arguments.order); !tile.done(); tile.advance()) {
    const Corner corner = tile.corner();
#pragma unroll 1
    for (u32 step = 0; step < arguments.k_steps; ++step, stage.advance()) {
      stage.wait_until_empty();
      arrive_and_expect(stage.full_barrier(), SharedLayout<Config>::stage_bytes);
      load_share<typename Config::A>(stage.a(), arguments.a_map, corner.batch & arguments.a.batch_mask, corner.row,
                                     step, Patch::column(), Patch::blocks_in_row(), stage.full_barrier());
      load_share<typename Config::B>(stage.b(), arguments.b_map, corner.batch & arguments.b.batch_mask, corner.column,
                                     step, Patch::row(), Patch::blocks_in_column(), stage.full_barrier());
    }
  }
  // A block may not exit while another can still signal it, and the last signals are these releases.
  if constexpr (Patch::size > 1)
#pragma unroll 1
    for (int i = 0; i < Config::stages; ++i, stage.advance()) stage.wait_until_empty();
}

// Copies a tile's scales for one step: one for every `scale_granule` rows, which is the most that never straddles two
// blocks. Single words suit any strides and alignment, so scales are never repacked. Beyond an edge they are 0.
template <class Operand>
void load_tile_scales(u32 to, const HopperOperand& operand, u32 batch, u32 first_row, u32 step, bool inside_k) {
  if constexpr (Operand::scale_count > 0) {
    const float* scales = operand.scales.at<float>(batch, 0, step / Operand::steps_per_scale);
#pragma unroll(Operand::scale_count <= 128 ? 4 : 2)
    for (u32 first = 0; first < Operand::scale_count; first += 32) {
      const u32 i = first + lane_index(), row = first_row + i * Operand::scale_granule;
      if (Operand::scale_count % 32 == 0 || i < Operand::scale_count)
        copy_word_async(to + 4 * i, scales + row / Operand::scale_rows * operand.scales.row_stride,
                        inside_k && row < operand.rows);
    }
  }
}

template <class Config>
void load_scales(const typename Config::Arguments& arguments) {
  Stage<Config> stage;
  for (TileCursor<Config> tile(arguments.order); !tile.done(); tile.advance()) {
    const Corner corner = tile.corner();
#pragma unroll 1
    for (u32 step = 0; step < arguments.k_steps; ++step, stage.advance()) {
      const bool inside_k = step < arguments.filled_steps;
      stage.wait_until_empty();
      load_tile_scales<typename Config::A>(stage.a_scales(), arguments.a, corner.batch, corner.row, step, inside_k);
      load_tile_scales<typename Config::B>(stage.b_scales(), arguments.b, corner.batch, corner.column, step, inside_k);
      arrive_after_word_copies(stage.full_barrier());
    }
  }
  wait_for_word_copies();
}

}  // namespace stiletto::gpu
