// The transfer kernel for any strides. A block moves one tile through shared memory:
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

inline constexpr int tile_thread_bits = 8, tile_step_bits = 4, tile_place_bits = tile_thread_bits + tile_step_bits;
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

// One thread's part in one side of a tile.
struct TileShare {
  const TilePlace* steps;
  TilePlace first;
  u32 room, spare_bits;  // The highest coordinates inside the walk, less those of `first`.

  // A field that is too large borrows its spare bit.
  bool contains(int step) const { return ((room - steps[step].coordinates) & spare_bits) == spare_bits; }
  u32 slot(int step) const { return first.slot ^ steps[step].slot; }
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

template <int bits, bool aligned, bool whole, class Slot>
void read_tile(const void* from, const TileShare& share, Slot* slots) {
  const Word<bits>* const first = static_cast<const Word<bits>*>(from) + share.first.offset;
  Slot codes[tile_steps];
#pragma unroll
  for (int step = 0; step < tile_steps; ++step) {
    const i64 offset = share.steps[step].offset;
    codes[step] = 0;
    if (whole || share.contains(step))
      codes[step] = aligned && bits >= 8 ? first[offset] : load_code(bits, from, share.first.offset + offset);
  }
  __syncwarp();  // Without it, ptxas saves registers by waiting for some loads before it issues the others.
#pragma unroll
  for (int step = 0; step < tile_steps; ++step) slots[share.slot(step)] = codes[step];
}

template <Transform transform, bool aligned, bool whole, class Slot>
void write_tile(const Slot* slots, const ConversionValues& values, const TileShare& share, void* to) {
  constexpr int bits = transform.conversion.to.bits;
  constexpr int unrolled_steps = whole ? tile_steps : 1;
  Word<bits>* const first = static_cast<Word<bits>*>(to) + share.first.offset;
#pragma unroll unrolled_steps
  for (int step = 0; step < tile_steps; ++step) {
    const TilePlace& place = share.steps[step];
    const bool inside = whole || share.contains(step);
    const u64 code = transform_code<transform>(slots[share.slot(step)], values, share.first.index + place.index);
    if constexpr (bits < 8) {
      store_in_warp<bits>(inside, to, share.first.offset + place.offset, code);
    } else if constexpr (aligned) {
      if (inside) first[place.offset] = code;
    } else {
      if (inside) store_code(bits, to, share.first.offset + place.offset, code);
    }
  }
}

// Each block moves one tile. `aligned` promises that both pointers are aligned to their elements.
template <Transform transform, bool aligned>
void transfer_tiles(const TileArguments& arguments) {
  constexpr int from_bits = transform.conversion.from.bits, to_bits = transform.conversion.to.bits;
  __shared__ Word<(from_bits > 32 ? 64 : 32)> slots[1 << tile_place_bits];

  u32 last = 0, spare_bits = 0;
  int shift = 0;
  const Offsets first = arguments.tiles.locate(blockIdx.x, [&](int axis, i64 extent) {
    last |= static_cast<u32>(extent - 1) << shift;
    shift += arguments.tiles.side_bits[axis];
    spare_bits |= 1U << shift++;
  });
  const auto share_in = [&](const TileOrder& order, i64 offset) {
    const TilePlace place = TilePlace{offset, first.index} + place_of_this_thread(order);
    return TileShare{order.steps, place, (last | spare_bits) - place.coordinates, spare_bits};
  };
  const auto move = [&]<bool whole>() {
    read_tile<from_bits, aligned, whole>(arguments.from, share_in(arguments.reading, first.from), slots);
    __syncthreads();
    write_tile<transform, aligned, whole>(slots, arguments.values, share_in(arguments.writing, first.to), arguments.to);
  };

  // Where the rest is cheap, checking the bounds would take as long as the memory does.
  if constexpr (transform.is_quick() && aligned && to_bits >= 8) {
    if ((last | spare_bits) == (1U << shift) - 1) return move.template operator()<true>();
  }
  move.template operator()<false>();
}
#endif

}  // namespace stiletto
