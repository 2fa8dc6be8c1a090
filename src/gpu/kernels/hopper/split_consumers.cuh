// Consumers of a part of K. A tile's parts are added in the order of K, so every run gives the same bits, and no block
// ever waits for one outside its cluster.
#pragma once

#include "gpu/kernels/hopper/result_writer.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

// Partial sums lie as the consumers hold them, four at a time, so that every access is coalesced. An item is one
// warp's chunk, followed under a gate by its partners.
template <class Config>
struct Partials {
  using Writer = ResultWriter<Config>;
  static constexpr u32 warps = 4 * Config::consumers, items = warps * Writer::chunks;
  static constexpr u32 quads_per_half = Writer::sums_per_chunk / 4;
  static constexpr u32 quads = quads_per_half * Config::A::halves * Config::B::halves;
  static constexpr u32 item_quads = 32 * quads, tile_quads = items * item_quads;

  // Calls `save(index, four)` for this lane's part of an item. The index counts quads from the lane's first.
  template <class Save>
  static void save(const typename Pieces<Config>::Sums& sums, u32 chunk, Save save) {
#pragma unroll
    for (u32 quad = 0; quad < quads; ++quad)
      save(32 * quad, sums + Writer::first_sum(chunk) + quad % quads_per_half * 4 +
                          quad / quads_per_half * Pieces<Config>::partner_distance);
  }

  // The parts of an item lie `pitch` apart. Several are in flight at a time, as many as fit in 64 registers.
  static void add_up_and_write(Writer& writer, const Corner& corner, u32 chunk, const float4* item, u32 parts,
                               u64 pitch) {
    constexpr u32 batch = quads <= 2 && Config::A::spatial_axes + Config::B::spatial_axes > 0 ? 8
                          : quads <= 4                                                        ? 4
                          : quads <= 8                                                        ? 2
                                                                                              : 1;
    float sums[4 * quads] = {};
#pragma unroll 1
    for (u32 first = 0; first < parts; first += batch) {
#pragma unroll
      for (u32 i = 0; i < batch * quads; ++i) {
        const u32 part = first + i / quads;
        const float4 loaded =
            batch == 1 || part < parts ? (item + lane_index() + part * pitch)[i % quads * 32] : float4{};
        float* four = sums + i % quads * 4;
        constexpr auto add = Pieces<Config>::add;
        add(four[0], loaded.x), add(four[1], loaded.y), add(four[2], loaded.z), add(four[3], loaded.w);
      }
    }
    writer.template write<Writer::sums_per_chunk>(corner, chunk, sums);
  }
};

// A cluster has one tile, and each of its blocks one part. The items are dealt out to the blocks. Every block sends its
// sums of each item to that block's inbox, and then finishes its own items, whichever warp they came from.
template <class Config, class Cursor, class Loop>
void consume_slice_of_cluster(const typename Config::Arguments& arguments, u32 warp) {
  using Sums = Partials<Config>;
  using Shared = SharedLayout<Config>;
  constexpr u32 item_bytes = 16 * Sums::item_quads;
  const Cursor work(arguments.product.work);
  const Corner corner = work.corner();
  const u32 parts = cluster_size(), rank = cluster_rank(), own_items = (Sums::items + parts - 1 - rank) / parts;
  const u32 inverse = (1 << 16) / parts + 1;
  const u32 inbox = Shared::address(Shared::inbox), barrier = Shared::address(Shared::inbox_barrier);

  // The cluster's barrier says that all inboxes are ready.
  if constexpr (Config::inbox_bytes > 0) arrive_with_cluster();
  Loop loop(warp);
  loop.multiply(work);
  if constexpr (Config::inbox_bytes == 0) arrive_with_cluster();
  wait_for_cluster();

#pragma unroll
  for (u32 chunk = 0; chunk < Sums::Writer::chunks; ++chunk) {
    const u32 item = chunk * Sums::warps + warp, first = (item * inverse >> 16) * parts, owner = item - first;
    const u32 place = inbox + (first + rank) * item_bytes + 16 * lane_index();
    if (owner == rank) {
      Sums::save(loop.sums, chunk, [&](u32 index, const float* four) {
        shared_at<float4>(place + 16 * index) = {four[0], four[1], four[2], four[3]};
      });
    } else {
      const u32 to = address_in_block(place, owner), signal = address_in_block(barrier, owner);
      Sums::save(loop.sums, chunk,
                 [&](u32 index, const float* four) { send_in_cluster(to + 16 * index, four, signal); });
    }
  }
  if (threadIdx.x == 0)
    arrive_and_expect(barrier, own_items * (parts - 1) * item_bytes);
  else
    arrive(barrier);
  wait_for_phase(barrier, 0);

  typename Sums::Writer writer(arguments, warp, Shared::address(Shared::staging));
#pragma unroll 1
  for (u32 i = warp; i < own_items; i += Sums::warps) {
    const u32 item = i * parts + rank;
    const Corner shifted{corner.batch, corner.row + (item % Sums::warps - warp) * chunk_rows, corner.column};
    Sums::add_up_and_write(writer, shifted, item / Sums::warps, &shared_at<float4>(inbox + i * parts * item_bytes),
                           parts, Sums::item_quads);
  }
  writer.finish();
}

// Each part's sums go to its slot in the workspace, and finish_parts follows in a kernel of its own.
template <class Config, class Cursor, class Loop>
void consume_parts(const typename Config::Arguments& arguments, u32 warp) {
  Loop loop(warp);
  for (Cursor work(arguments.product.work); !work.done(); work.advance()) {
    loop.multiply(work);
    using Sums = Partials<Config>;
    float4* const slot = static_cast<float4*>(arguments.product.slots) + u64{work.slot()} * Sums::tile_quads +
                         (warp * Sums::item_quads + lane_index());
#pragma unroll
    for (u32 chunk = 0; chunk < Sums::Writer::chunks; ++chunk)
      Sums::save(loop.sums, chunk, [&](u32 index, const float* four) {
        slot[chunk * Sums::warps * Sums::item_quads + index] = {four[0], four[1], four[2], four[3]};
      });
  }
}

// A whole kernel, with the consumers' threads and staging buffers alone. A block takes one chunk of a tile at a time.
template <class Config>
void finish_parts(const typename Config::Arguments& arguments) {
  using Sums = Partials<Config>;
  const HopperWork& work = arguments.product.work;
  let_next_kernel_start();
  wait_for_previous_kernel();
  typename Sums::Writer writer(arguments, warp_index(), SharedLayout<Config>::address(0));
  for (u32 item = blockIdx.x; item < work.shares.tiles() * Sums::Writer::chunks; item += gridDim.x) {
    const u32 tile = item / Sums::Writer::chunks, first = work.shares.first_slot(tile);
    const u32 chunk = item % Sums::Writer::chunks;
    const float4* const slot = static_cast<const float4*>(arguments.product.slots) + u64{first} * Sums::tile_quads;
    Sums::add_up_and_write(writer, corner_at<Config>(work, work.whole_patches + tile), chunk,
                           slot + (chunk * Sums::warps + warp_index()) * Sums::item_quads,
                           work.shares.last_slot(tile) - first + 1, Sums::tile_quads);
  }
  writer.finish();
}

}  // namespace stiletto::gpu
