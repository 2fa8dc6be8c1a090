// Takes a tile's sums from shared memory through the epilogue. Since any warp can read any of them, a chunk may be
// wider than what one warp multiplied, and the epilogue has all the registers and one copy of its code.
#pragma once

#include "gpu/kernels/chunk_stores.cuh"
#include "gpu/kernels/portable/panel.cuh"
#include "gpu/kernels/portable/work.cuh"

namespace stiletto::gpu::portable {

template <class Config>
class TileWriter {
  using Tile = SumTile<Config>;
  using Sum = typename Config::Sum;
  using Place = Chunk<i64, false, Config::Epilogue::mask>;
  static constexpr int columns = TileRows<typename Config::B>::side, chunks_across = columns / Config::chunk_columns;
  static constexpr int count = Config::chunk_columns / 2;

 public:
  explicit TileWriter(const typename Config::Arguments& arguments) : arguments_(arguments) {}

  void write(const Work<Config>& work) const {
    const u32 chunks = divide_up(min(work.a.left(0), Tile::rows), chunk_rows) * chunks_across;
#pragma unroll 1
    for (u32 chunk = warp_index(); chunk < chunks; chunk += Config::threads / 32) {
      const u32 row = chunk / chunks_across * chunk_rows, column = chunk % chunks_across * Config::chunk_columns;
      const Place place{work.batch,
                        work.a.first + row,
                        work.b.first + column,
                        work.a.end,
                        work.b.end,
                        &arguments_.product.groups.scatter,
                        &arguments_.product.spread};
      if (place.column >= place.columns) continue;
      if constexpr (sizeof(Sum) == 8)
        store_doubles(place, row, column);
      else
        apply_epilogue(place, row, column);
    }
  }

 private:
  static Run<Sum, 2> pair_of(u32 row, u32 column, int i) {
    return Tile::template at<2>(row + lane_row() + row_of_value(i), column + lane_column() + column_of_value(i));
  }

  // The epilogue knows if these are the bits of integers.
  static void read(u32 row, u32 column, float (&sums)[count]) {
#pragma unroll
    for (int i = 0; i < count; i += 2) {
      const Run<Sum, 2> pair = pair_of(row, column, i);
      sums[i] = __builtin_bit_cast(float, pair.values[0]), sums[i + 1] = __builtin_bit_cast(float, pair.values[1]);
    }
  }

  void apply_epilogue(const Place& chunk, u32 row, u32 column) const {
    const InputArgument* inputs = arguments_.epilogue.inputs;
    float sums[count], partners[count];
    read(row, column, sums);
    if constexpr (Config::B::is_gated) read(row, columns + column, partners);
    const auto store = [&]<class Store>(Store, const Place& place, const auto& values) {
      // These have rows that start and end on 16 bytes.
      if constexpr (Store::row_major && (Store::map >= 0 || Store::in_vectors) && Config::Epilogue::mask.triangle == 0)
        store_runs<Store::format>(place.template scaled<Store::shift>(), values, inputs[Store::argument].tensor);
      else
        store_elements<Store::format>(place.template scaled<Store::shift>(), values, inputs[Store::argument].tensor);
    };
    in_section<typename Config::Epilogue::Sections>(chunk, [&]<class Section>(Section, const Place& place) {
      typename Section::Loads loads;
      loads.fetch(place, inputs);
      Section::apply(place, inputs, loads, sums, partners, store);
    });
  }

  // A lane stores two codes of 32 bits at once, or four shorter ones, for which it trades pairs with its neighbour.
  template <Format format, int Count>
  static void store_runs(const Place& chunk, const float (&values)[Count], const Strided& output) {
    constexpr bool trades = format.bits < 32;
    const bool is_odd = threadIdx.x % 2 == 1;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const int first_column = trades && is_odd ? 6 : 0;
      i64 row = chunk.row + lane_row() + 8 * r, column = chunk.column;
      const int left = chunk.admits(row, column) ? chunk.columns_left() - first_column : 0;
      auto* const to = output.at<Word<format.bits>>(chunk.batch, row, 0) + column + lane_column() + first_column;
#pragma unroll
      for (int i = 2 * r; i < Count; i += trades ? 8 : 4) {
        Run<u32, 2> words;
        if constexpr (trades) {
          const u32 near = encode_two<format>(values[i], values[i + 1]);
          const u32 far = encode_two<format>(values[i + 4], values[i + 5]);
          const u32 received = __shfl_xor_sync(~0U, is_odd ? near : far, 1);
          words = {is_odd ? received : near, is_odd ? far : received};
        } else {
          words = {static_cast<u32>(encode<format>(values[i])), static_cast<u32>(encode<format>(values[i + 1]))};
        }
        if (column_of_value(i) >= left) continue;
        if constexpr (format.bits == 8)
          *reinterpret_cast<u32*>(to + column_of_value(i)) = words.values[0] | words.values[1] << 16;
        else
          *reinterpret_cast<Run<u32, 2>*>(to + column_of_value(i)) = words;
      }
    }
  }

  // F64 sums have no epilogue here, and so the only argument is their place.
  void store_doubles(const Place& chunk, u32 row, u32 column) const {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      i64 to_row = chunk.row + lane_row() + row_of_value(i);
      i64 to_column = chunk.column + lane_column() + column_of_value(i);
      if (chunk.admits(to_row, to_column))
        *arguments_.epilogue.inputs[0].tensor.template at<Sum>(chunk.batch, to_row, to_column) =
            pair_of(row, column, i - i % 2).values[i % 2];
    }
  }

  const typename Config::Arguments& arguments_;
};

}  // namespace stiletto::gpu::portable
