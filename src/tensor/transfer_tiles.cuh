// The transfer kernel for any strides. A block moves one tile at a time through shared memory:
//
//   global --in the order of `from`--> shared --in the order of `to`, converting--> global
//
// so that a warp touches neighbouring addresses on both sides. A tile's sides are powers of two, hence each bit of a
// position in it belongs to one axis, and the element's place is the sum of what its set bits contribute. The host
// works those out. Eight bits name the thread and four its step, and an element costs no division or multiplication.
#pragma once

#include "tensor/shared_bytes.cuh"
#include "tensor/transform.cuh"
#include "tensor/walk.cuh"

namespace stiletto {

inline constexpr int tile_thread_bits = 8, tile_step_bits = 4, tile_bits = tile_thread_bits + tile_step_bits;
inline constexpr int tile_steps = 1 << tile_step_bits;
static_assert(walk_block_threads == 1 << tile_thread_bits);

struct TilePlace {
  i64 offset = 0;  // In the view that this order follows.
  i64 index = 0;
  // A field for each axis, the innermost lowest. Above each is a spare bit, so one subtraction compares them all.
  u32 coordinates = 0;
  u32 slot = 0;  // In shared memory. Slots combine by XOR, which lets them avoid bank conflicts in both orders.

  constexpr TilePlace operator+(const TilePlace& other) const {
    return {offset + other.offset, index + other.index, coordinates + other.coordinates, slot ^ other.slot};
  }
};

struct TileOrder {
  TilePlace thread_bits[tile_thread_bits];
  TilePlace steps[tile_steps];
};

struct TileArguments {
  const void* from;
  void* to;
  ConversionValues values;
  TiledWalk tiles;
  TileOrder reading, writing;
};

#ifdef __CUDA_ARCH__
template <int bits>
auto zero_word() {
  if constexpr (bits == 8)
    return u8{};
  else if constexpr (bits == 16)
    return u16{};
  else if constexpr (bits == 32)
    return u32{};
  else
    return u64{};
}
template <int bits>
using Word = decltype(zero_word<bits>());

// The part of a tile that lies inside the walk.
struct TileBounds {
  u32 last = 0;  // The highest coordinates.
  u32 spare_bits = 0;

  // A field that is too large borrows its spare bit.
  bool contains(u32 coordinates) const { return (((last | spare_bits) - coordinates) & spare_bits) == spare_bits; }
};

inline TilePlace place_of_this_thread(const TileOrder& order) {
  TilePlace place;
#pragma unroll
  for (int bit = 0; bit < tile_thread_bits; ++bit)
    if ((threadIdx.x >> bit & 1) != 0) place = place + order.thread_bits[bit];
  return place;
}

// Every lane must call this. Neighbouring lanes that write to one word first join their bits, so that most words are
// whole and take a plain store.
template <int bits>
void store_in_warp(bool stores, void* data, i64 index, u64 code) {
  constexpr u32 all_lanes = ~0U;
  Patch patch = Patch::of(bits, data, index, code);
  if (!stores) patch = {};
  const u64 unit = reinterpret_cast<u64>(patch.unit);
#pragma unroll
  for (int distance = 1; distance * bits < 32; distance *= 2) {
    const bool joins = __shfl_down_sync(all_lanes, unit, distance) == unit;
    const u64 mask = __shfl_down_sync(all_lanes, patch.mask, distance);
    const u64 value = __shfl_down_sync(all_lanes, patch.value, distance);
    if (joins) patch = {patch.unit, patch.mask | mask, patch.value | value};
  }
  const bool follows = __shfl_up_sync(all_lanes, unit, 1) == unit && threadIdx.x % 32 != 0;
  if (stores && !follows) patch.apply();
}

// `aligned` promises that both pointers are aligned to their elements.
template <Transform transform, bool aligned>
void transfer_tiles(const TileArguments& arguments) {
  constexpr int from_bits = transform.conversion.from.bits, to_bits = transform.conversion.to.bits;
  constexpr int unrolled_steps = transform.is_quick() && to_bits >= 8 ? tile_steps : 1;
  using Slot = Word<(from_bits > 32 ? 64 : 32)>;
  __shared__ Slot slots[1 << tile_bits];
  const TilePlace reader = place_of_this_thread(arguments.reading), writer = place_of_this_thread(arguments.writing);

  for (i64 tile = blockIdx.x; tile < arguments.tiles.tile_count; tile += gridDim.x) {
    TileBounds bounds;
    int shift = 0;
    const Offsets first = arguments.tiles.locate(tile, [&](int axis, i64 extent) {
      bounds.last |= static_cast<u32>(extent - 1) << shift;
      shift += arguments.tiles.side_bits[axis];
      bounds.spare_bits |= 1U << shift++;
    });

    Slot codes[tile_steps];  // All loads are issued before the first is awaited.
#pragma unroll
    for (int step = 0; step < tile_steps; ++step) {
      const TilePlace place = reader + arguments.reading.steps[step];
      codes[step] = 0;
      if (!bounds.contains(place.coordinates)) continue;
      if constexpr (aligned && from_bits >= 8) {
        codes[step] = static_cast<const Word<from_bits>*>(arguments.from)[first.from + place.offset];
      } else {
        codes[step] = load_code(from_bits, arguments.from, first.from + place.offset);
      }
    }
#pragma unroll
    for (int step = 0; step < tile_steps; ++step) slots[(reader + arguments.reading.steps[step]).slot] = codes[step];
    __syncthreads();

#pragma unroll(unrolled_steps)
    for (int step = 0; step < tile_steps; ++step) {
      const TilePlace place = writer + arguments.writing.steps[step];
      const bool inside = bounds.contains(place.coordinates);
      const u64 code = transform_code<transform>(slots[place.slot], arguments.values, first.index + place.index);
      if constexpr (to_bits < 8) {
        store_in_warp<to_bits>(inside, arguments.to, first.to + place.offset, code);
      } else if constexpr (aligned) {
        if (inside) static_cast<Word<to_bits>*>(arguments.to)[first.to + place.offset] = code;
      } else {
        if (inside) store_code(to_bits, arguments.to, first.to + place.offset, code);
      }
    }
    __syncthreads();
  }
}
#endif

}  // namespace stiletto
