// Quantization in one pass, for blocks that fit a tile of 128 x 128. Only memory limits it.
//
//   global --16-byte loads--> a patch of 8 columns per thread --ranges by shuffle, scales, codes--> global
//                               '--shared--> the thread across the diagonal --transpose, the same again--> global
//
// All of a thread's loads are in flight at once, and its patch stays packed until the scales are known. The planner
// guarantees aligned rows whose length is a multiple of 8, so a packet is whole or absent. An absent one counts as
// zeros, which change no range.
#pragma once

#include "quantize/matrices.cuh"

#ifdef __CUDA_ARCH__
#include "quantize/packet_steps.cuh"
#endif

namespace stiletto::quantization {

inline constexpr int tile_side = 128, patches_per_side = tile_side / packet_codes;
inline constexpr int tile_threads = patches_per_side * patches_per_side;

// The columns are a power of two from 8 to 128. So are the rows, or else 1; 0 stands for no destination.
struct Blocking {
  Recipe recipe;
  int rows = 0, columns = 0;
};

struct TileConfig {
  Format values;
  Blocking direct, transposed;

  // Without work across rows a tile can be low and wide, which suits DRAM better.
  constexpr bool is_flat() const { return direct.rows == 1 && transposed.rows == 0; }
  constexpr int patch_rows() const { return is_flat() ? 4 : packet_codes; }
  constexpr int shared_bytes() const { return transposed.rows == 0 ? 0 : tile_side * tile_side * values.bits / 8; }
  // Enough to keep loads in flight while others compute, and few enough to leave each patch its registers.
  constexpr int blocks_per_sm() const {
    return (is_flat() && direct.recipe.scales == formats::f32 ? 80 : 64) / values.bits;
  }
};

struct TileArguments {
  Matrices values;
  int rows = 0, columns = 0;
  int across_bits = 0;  // A tile is 2^across_bits patches wide: 16, or more if it is flat.
  u32 tiles_across = 0;
  QuantizedMatrices direct, transposed;
};

#ifdef __CUDA_ARCH__

// The first element of a thread's patch, and how many of its rows exist.
struct Corner {
  int row, column, valid_rows;

  Corner(int first_row, int first_column, int rows, int columns)
      : row(first_row), column(first_column), valid_rows(first_column < columns ? rows - first_row : 0) {}

  Place place() const { return {blockIdx.y, row, column}; }
};

// Of a block that spans patches in both directions.
template <Blocking blocking>
Range range_of_tall_block(Range own) {
  constexpr int patches_down = blocking.rows / packet_codes;
  __shared__ float above[tile_threads], below[tile_threads];
  own = range_of_lanes<blocking.recipe, blocking.columns / packet_codes>(own);
  above[threadIdx.x] = own.above;
  if constexpr (blocking.recipe.has_zero_points()) below[threadIdx.x] = own.below;
  __syncthreads();
  const u32 top = threadIdx.x & ~((patches_down - 1) * patches_per_side);
#pragma unroll
  for (int i = 0; i < patches_down; ++i)
    own = merged<blocking.recipe>(own, {above[top + i * patches_per_side], below[top + i * patches_per_side]});
  return own;
}

// A scale costs more than a row of codes. So the lanes that share some rows' blocks each work out one of their scales,
// and hand them round.
template <Blocking blocking, int height>
void quantize_patch(const Packet<blocking.recipe.values.bits, packet_codes> (&patch)[height],
                    const QuantizedMatrices& to, Corner corner) {
  constexpr Recipe recipe = blocking.recipe;
  constexpr int bits = recipe.codes.bits, lanes = blocking.columns / packet_codes;
  constexpr bool is_tall = blocking.rows > 1;
  constexpr int sharers = is_tall ? 1 : lanes < height ? lanes : height;
  constexpr int group_rows = is_tall ? height : sharers;
  const int own_row = threadIdx.x % sharers;
  const float tensor_scale = to.load_tensor_scale(recipe, blockIdx.y);
  const auto hand_round = [](float value, int row) {
    return sharers == 1 ? value : __shfl_sync(all_lanes, value, row, sharers);
  };
  u8* const codes = packet_address<bits>(to.codes, corner.place());
  const i64 row_bytes = (to.codes.strides.row >> 3) * bits;

#pragma unroll
  for (int first = 0; first < height; first += group_rows) {
    Range range;
#pragma unroll
    for (int row = 0; row < group_rows; ++row) {
      Range of_row = is_tall ? range : Range{};
      add_to_range<recipe>(of_row, patch[first + row]);
      if constexpr (!is_tall) of_row = range_of_lanes<recipe, lanes>(of_row);
      if (is_tall || row == 0 || row == own_row) range = of_row;
    }
    if constexpr (is_tall) range = range_of_tall_block<blocking>(range);

    const Choice choice = choose_scaling(recipe, range, tensor_scale);
    const u32 row_of_scale = corner.row + first + own_row, block_column = u32(corner.column) / blocking.columns;
    if (threadIdx.x % lanes < sharers && row_of_scale % blocking.rows == 0 && row_of_scale < to.shape.row &&
        block_column < to.blocks.column)
      to.store_choice(recipe, {blockIdx.y, row_of_scale / blocking.rows, block_column}, choice);

    const auto store_rows = [&](auto quantize) {
#pragma unroll
      for (int row = 0; row < group_rows; ++row) {
        const Scaling scaling = {hand_round(choice.scaling.scale, row),
                                 recipe.zero_points.bits > 0 ? hand_round(choice.scaling.zero_point, row) : 0};
        const auto packet = quantize(patch[first + row], scaling, row);
        if (first + row < corner.valid_rows) store_packet<bits>(codes + (first + row) * row_bytes, packet);
      }
    };
    if (__all_sync(all_lanes, suits_reciprocal(choice.scaling, range))) {
      const float reciprocal = __frcp_rn(choice.scaling.scale);
      store_rows([&](auto packet, Scaling scaling, int row) {
        return quantize_by_reciprocal<blocking.recipe>(packet, scaling, hand_round(reciprocal, row));
      });
    } else {
      store_rows(
          [](auto packet, Scaling scaling, int) { return quantize_by_division<blocking.recipe>(packet, scaling); });
    }
  }
}

// Where a row of the patch at (down, across) waits in shared memory. The XOR keeps both writing and reading, which
// swaps the two, free of bank conflicts.
inline int exchange_slot(int row, int down, int across) {
  return row * tile_threads + down * patches_per_side + (across ^ down);
}

template <TileConfig config>
void quantize_tiles(const TileArguments& arguments) {
  constexpr int bits = config.values.bits, height = config.patch_rows();
  using Row = Packet<bits, packet_codes>;
  extern __shared__ __align__(16) u8 shared_memory[];
  Row* const exchange = reinterpret_cast<Row*>(shared_memory);

  constexpr bool is_flat = config.is_flat();
  const int across_bits = is_flat ? arguments.across_bits : 4;
  const int down = threadIdx.x >> across_bits, across = threadIdx.x & ((1 << across_bits) - 1);
  const int top = blockIdx.x / arguments.tiles_across * (height * tile_threads >> across_bits);
  const int left = blockIdx.x % arguments.tiles_across * packet_codes << across_bits;
  const Corner corner(top + down * height, left + across * packet_codes, arguments.rows, arguments.columns);

  Row patch[height];
  const u8* const values = packet_address<bits>(arguments.values, corner.place());
#pragma unroll
  for (int row = 0; row < height; ++row)
    if (row < corner.valid_rows)
      patch[row] = load_packet<bits>(values + row * arguments.values.strides.row * (bits / 8));

  if constexpr (config.transposed.rows > 0) {
#pragma unroll
    for (int row = 0; row < height; ++row) exchange[exchange_slot(row, down, across)] = patch[row];
  }
  if constexpr (config.direct.rows > 0) quantize_patch<config.direct>(patch, arguments.direct, corner);
  if constexpr (config.transposed.rows > 0) {
    __syncthreads();
    Row turned[height];
#pragma unroll
    for (int row = 0; row < height; ++row) {
      const Row mirrored = exchange[exchange_slot(row, across, down)];
#pragma unroll
      for (int column = 0; column < packet_codes; ++column) turned[column].put(row, mirrored.code(column));
    }
    quantize_patch<config.transposed>(
        turned, arguments.transposed,
        Corner(left + down * height, top + across * packet_codes, arguments.columns, arguments.rows));
  }
}

#endif

}  // namespace stiletto::quantization
