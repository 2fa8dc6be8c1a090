// Consumers of a part of K. A tile's parts are added in the order of K, so every run gives the same bits, and no block
// ever waits for one outside its cluster.
#pragma once

#include "gpu/kernels/result_writer.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

// Partial sums lie as the consumers hold them, four at a time, so that every access is coalesced.
template <class Config>
struct Partials {
  using Writer = ResultWriter<Config>;
  static constexpr u32 threads = 128 * Config::consumers;
  static constexpr u32 quads_per_piece = Config::piece_columns / 8, quads_per_chunk = Writer::sums_per_chunk / 4;
  static constexpr u32 quads_per_tile = Pieces<Config>::count * quads_per_piece * threads;

  static void save(const typename Pieces<Config>::TileSums& sums, float4* tile) {
#pragma unroll
    for (u32 quad = 0; quad < Pieces<Config>::count * quads_per_piece; ++quad) {
      const float* four = sums[quad / quads_per_piece] + quad % quads_per_piece * 4;
      tile[quad * threads + threadIdx.x] = {four[0], four[1], four[2], four[3]};
    }
  }

  // `load(part, index)` reads one quad. Several parts are in flight at a time, as many as fit in 64 registers.
  template <class Load>
  static void add_up_and_write(Writer& writer, const Corner& corner, u32 chunk, u32 parts, Load load) {
    constexpr u32 batch = quads_per_chunk <= 4 ? 4 : quads_per_chunk <= 8 ? 2 : 1;
    float sums[Writer::sums_per_chunk] = {};
#pragma unroll 1
    for (u32 first = 0; first < parts; first += batch) {
      float4 loaded[batch * quads_per_chunk] = {};
#pragma unroll
      for (u32 i = 0; i < batch * quads_per_chunk; ++i)
        if (const u32 part = first + i / quads_per_chunk; part < parts)
          loaded[i] = load(part, (chunk * quads_per_chunk + i % quads_per_chunk) * threads + threadIdx.x);
#pragma unroll
      for (u32 i = 0; i < batch * quads_per_chunk; ++i) {
        float* four = sums + i % quads_per_chunk * 4;
        four[0] += loaded[i].x, four[1] += loaded[i].y, four[2] += loaded[i].z, four[3] += loaded[i].w;
      }
    }
    writer.write(corner, chunk, sums);
  }
};

// A cluster has one tile, and each of its blocks one part. Every block leaves its sums where its stages were, and then
// finishes its own share of the chunks from all of them.
template <class Config, class Loop>
void consume_slice_of_cluster(const typename Config::Arguments& arguments, u32 warp) {
  using Sums = Partials<Config>;
  static_assert(Sums::quads_per_tile * 16 <= SharedLayout<Config>::staging);
  const PartCursor<Config> work(arguments.work);
  const Corner corner = work.corner();
  Loop loop(warp);
  loop.multiply(work.steps());

  const u32 partials = SharedLayout<Config>::address(0);
  synchronize_consumers<Sums::threads>();  // No wgmma reads a stage any more.
  Sums::save(loop.sums, &shared_at<float4>(partials));
  exchange_in_cluster();

  typename Sums::Writer writer(arguments, warp, SharedLayout<Config>::address(SharedLayout<Config>::staging));
  const u32 parts = cluster_size();
#pragma unroll 1
  for (u32 chunk = (cluster_rank() + warp * (parts - 1)) % parts; chunk < Sums::Writer::chunks; chunk += parts)
    Sums::add_up_and_write(writer, corner, chunk, parts, [&](u32 part, u32 index) {
      const u32 address = partials + index * 16;
      return part == cluster_rank() ? shared_at<float4>(address) : load_from_cluster(address_in_block(address, part));
    });
  synchronize_cluster();  // No block may exit while another still reads its sums.
  writer.finish();
}

// Each part's sums go to its slot in the workspace, and finish_parts follows in a kernel of its own.
template <class Config, class Loop>
void consume_parts(const typename Config::Arguments& arguments, u32 warp) {
  Loop loop(warp);
  for (PartCursor<Config> work(arguments.work); !work.done(); work.advance()) {
    loop.multiply(work.steps());
    float4* const slots = static_cast<float4*>(arguments.slots);
    Partials<Config>::save(loop.sums, slots + u64{work.slot()} * Partials<Config>::quads_per_tile);
  }
}

// A whole kernel, with the consumers' threads and staging buffers alone. A block takes one chunk of a tile at a time.
template <class Config>
void finish_parts(const typename Config::Arguments& arguments) {
  using Sums = Partials<Config>;
  const HopperWork& work = arguments.work;
  let_next_kernel_start();
  wait_for_previous_kernel();
  typename Sums::Writer writer(arguments, warp_index(), SharedLayout<Config>::address(0));
  for (u32 item = blockIdx.x; item < work.shares.tiles() * Sums::Writer::chunks; item += gridDim.x) {
    const u32 tile = item / Sums::Writer::chunks, first = work.shares.first_slot(tile);
    const float4* const slots = static_cast<const float4*>(arguments.slots) + u64{first} * Sums::quads_per_tile;
    Sums::add_up_and_write(writer, corner_at<Config>(work, work.whole_patches + tile), item % Sums::Writer::chunks,
                           work.shares.last_slot(tile) - first + 1,
                           [&](u32 part, u32 index) { return slots[u64{part} * Sums::quads_per_tile + index]; });
  }
  writer.finish();
}

}  // namespace stiletto::gpu
