// Takes finished sums through the epilogue and out to global memory, a chunk at a time. Each warp has its own ring of
// staging buffers, so no warp ever waits for another. A buffer holds a chunk of all of a section's staged outputs.
#pragma once

#include "gpu/kernels/hopper/ring_inputs.cuh"
#include "gpu/kernels/hopper/staged_store.cuh"

namespace stiletto::gpu {

template <class Config>
class ResultWriter {
  using Output = typename Config::Output;
  using Sections = typename Config::Epilogue::Sections;
  using Tile = Pieces<Config>;
  using Place = Chunk<int, Config::swapped, Config::Epilogue::mask>;
  static constexpr int chunks_per_band = divide_up(Tile::result_columns, Output::chunk_columns);

  // If the chunks do not come out even, the last one overlaps the one before, and writes those results again.
  static constexpr u32 column_of(u32 chunk) {
    constexpr u32 last = Tile::result_columns - Output::chunk_columns;
    const u32 column = chunk % chunks_per_band * Output::chunk_columns;
    return last % Output::chunk_columns != 0 && column > last ? last : column;
  }

 public:
  static constexpr int chunks = Tile::result_bands * chunks_per_band, sums_per_chunk = Output::chunk_columns / 2;
  // The sums that are written at one time: a piece's, unless chunks or gates tie pieces together.
  static constexpr int groups = Output::groups, sums_per_group = Tile::sum_count / groups;
  using Words = u32[Output::words > 0 ? Output::words : 1];
  // Of an epilogue with one section.
  using Loads = typename Config::Epilogue::Section0::Loads;

  static constexpr int first_sum(int chunk) {
    return chunk / chunks_per_band * Tile::sums_per_band + column_of(chunk) / 2;
  }

  ResultWriter(const typename Config::Arguments& arguments, u32 warp, u32 staging)
      : arguments_(arguments),
        pieces_(warp),
        ring_inputs_(warp),
        buffers_(staging + warp * Output::buffers * Output::buffer_bytes) {}

  void prefetch(const Corner& tile) const {
    if constexpr (Output::prefetches)
#pragma unroll 1
      for (u32 chunk = 0; chunk < chunks; ++chunk)
        in_section<Sections>(place_of(tile, chunk), [&]<class Section>(Section, const Place& place) {
          Section::Loads::prefetch(place, inputs());
        });
  }

  void fetch(const Corner& tile, u32 chunk, Loads& loads) const { loads.fetch(place_of(tile, chunk), inputs()); }

  // `sums` are the chunk's own, and under a gate their partners lie `Partners` further on.
  template <int Partners = Tile::partner_distance>
  void encode(const Corner& tile, u32 chunk, const float* sums, Words& words) {
#pragma unroll
    for (u32& word : words) word = 0;  // Or those that the section does not write would have to be kept.
    in_section<Sections>(place_of(tile, chunk), [&]<class Section>(Section, const Place& place) {
      typename Section::Loads loads;
      loads.fetch(place, inputs());
      ring_inputs_.fetch(chunk, arguments_.product.work.k_steps, loads);
      Section::apply(place, inputs(), loads, sums, sums + Partners, Encoder{words});
    });
  }

  void encode(const Corner& tile, u32 chunk, const float* sums, Loads& loads, Words& words) {
    ring_inputs_.fetch(chunk, arguments_.product.work.k_steps, loads);
    Config::Epilogue::Section0::apply(place_of(tile, chunk), inputs(), loads, sums, sums + Tile::partner_distance,
                                      Encoder{words});
  }

  // Chunks take their buffers in turn. The whole warp calls this, then `stage`, then `send`.
  u32 take_buffer(u32 chunk) {
    if constexpr (Output::maps > 0) wait_for_box_stores<Output::buffers - 1>();
    __syncwarp();
    if constexpr (chunks % Output::buffers == 0 && !Config::splits_k)
      turn_ = chunk % Output::buffers;
    else
      turn_ = turn_ + 1 == Output::buffers ? 0 : turn_ + 1;
    return buffers_ + turn_ * Output::buffer_bytes;
  }

  void stage(u32 buffer, const Corner& tile, u32 chunk, const Words& words) const {
    for_each_store(tile, chunk, [&]<class Store>(Store, const Place&) { StagedStore<Store>::stage(buffer, words); });
  }

  void send(u32 buffer, const Corner& tile, u32 chunk) const {
    if constexpr (Output::maps > 0) publish_shared_writes_to_tma();
    __syncwarp();
    if (Output::maps > 0 && elect_one()) {
      for_each_store(tile, chunk, [&]<class Store>(Store, const Place& place) {
        if constexpr (Store::map >= 0)
          if (overlap_of<Store>(place) == Overlap::all)
            StagedStore<Store>::send_by_tma(buffer, place, arguments_.maps[Store::map],
                                            inputs()[Store::argument].tensor);
      });
      commit_box_stores();
    }
    for_each_store(tile, chunk, [&]<class Store>(Store, const Place& place) {
      const Strided& output = inputs()[Store::argument].tensor;
      if constexpr (Place::mask.moves_rows() || Place::mask.triangle != 0) {
        if (Store::map < 0 || overlap_of<Store>(place) == Overlap::part)
          StagedStore<Store>::send_masked(buffer, place, output);
      } else if constexpr (Store::map < 0) {
        StagedStore<Store>::send_by_lanes(buffer, place, output);
      }
    });
  }

  void store(const Corner& tile, u32 chunk, const Words& words) {
    if constexpr (Output::words > 0) {
      const u32 buffer = take_buffer(chunk);
      stage(buffer, tile, chunk, words);
      send(buffer, tile, chunk);
    }
  }

  template <int Partners = Tile::partner_distance>
  void write(const Corner& tile, u32 chunk, const float* sums) {
    Words words;
    encode<Partners>(tile, chunk, sums, words);
    store(tile, chunk, words);
  }

  // Each chunk's sums move to the front of their group in turn. Unrolled, that costs nothing; rolled, it lets one copy
  // of a long epilogue serve all chunks, which keeps the kernel quick to compile.
  void write_group(const Corner& tile, int group, typename Tile::Sums& all) {
    constexpr int count = chunks / groups;
    float* const sums = all + group * sums_per_group;
#pragma unroll(Config::compact ? 1 : count)
    for (u32 chunk = 0; chunk < count; ++chunk) {
      write(tile, group * count + chunk, sums);
#pragma unroll
      for (int i = 0; i + sums_per_chunk < sums_per_group; ++i) sums[i] = sums[i + sums_per_chunk];
    }
  }

  void write_all(const Corner& tile, typename Tile::Sums& sums) {
#pragma unroll
    for (int group = 0; group < groups; ++group) write_group(tile, group, sums);
  }

  // Shared memory must outlive TMA's reads of it.
  void finish() const {
    if constexpr (Output::maps > 0) wait_for_box_stores<0>();
  }

 private:
  struct Encoder {
    u32* words;

    template <class Store, int Count>
    void operator()(Store, const Place&, const float (&values)[Count]) const {
      StagedStore<Store>::encode(values, words);
    }
  };

  const InputArgument* inputs() const { return arguments_.epilogue.inputs; }

  Place place_of(const Corner& tile, u32 chunk) const {
    Place place{static_cast<int>(tile.batch),
                static_cast<int>(tile.row + pieces_.warp_row(chunk / chunks_per_band)),
                static_cast<int>(tile.column + column_of(chunk)),
                static_cast<int>(arguments_.epilogue.m),
                static_cast<int>(arguments_.epilogue.n),
                &arguments_.product.work.groups.scatter,
                &arguments_.product.spread};
    if constexpr (Config::Tiles::of_row_groups)
      (Config::swapped ? place.columns : place.rows) = static_cast<int>(tile.end);
    return place;
  }

  template <class Store>
  static Overlap overlap_of(const Place& place) {
    return Place::overlap(place.row, place.column, chunk_rows, Store::columns);
  }

  template <class Visit>
  void for_each_store(const Corner& tile, u32 chunk, Visit visit) const {
    in_section<Sections>(place_of(tile, chunk), [&]<class Section>(Section, const Place& place) {
      Section::Stores::for_each([&]<class Store>(Store store) { visit(store, place.template scaled<Store::shift>()); });
    });
  }

  const typename Config::Arguments& arguments_;
  Tile pieces_;
  RingInputs<Config> ring_inputs_;
  u32 buffers_;
  u32 turn_ = 0;
};

// Whole tiles, each written out before the next one starts. It serves any loop and any epilogue.
template <class Config, class Cursor, class Loop>
void consume_tiles_plainly(const typename Config::Arguments& arguments, u32 warp) {
  Loop loop(warp);
  ResultWriter<Config> writer(arguments, warp, SharedLayout<Config>::address(SharedLayout<Config>::staging));
  for (Cursor tile(arguments.product.work); !tile.done(); tile.advance()) {
    const Corner corner = tile.corner();
    writer.prefetch(corner);
    loop.multiply(tile);
    loop.skip(Config::Output::input_stages);
    writer.write_all(corner, loop.sums);
  }
  writer.finish();
}

}  // namespace stiletto::gpu
