#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "numeric/types.h"
#include "runtime/device.h"
#include "tensor/transfer.h"
#include "tensor/transfer_packets.cuh"
#include "tensor/transfer_tiles.cuh"
#include "tensor/walk.h"

namespace stiletto {
namespace {

// Whether element `first` of an array starts on a multiple of `bytes`.
bool starts_on(int bytes, const void* data, i64 first, int bits) {
  return (reinterpret_cast<std::uintptr_t>(data) * 8 + first * bits) % (std::uintptr_t{8} * bytes) == 0;
}

bool suits_packets(const Transform& transform, const void* from, const void* to, const Walk& walk) {
  return walk.rank == 1 && walk.strides[0] == Offsets{1, 1, transform.reads_index() ? 1 : 0} &&
         starts_on(16, from, walk.first.from, transform.conversion.from.bits) &&
         starts_on(16, to, walk.first.to, transform.conversion.to.bits);
}

bool is_aligned(const void* data, int bits) { return bits < 8 || starts_on(bits / 8, data, 0, bits); }

// The places of a tile's single bits, lowest first, when its axes vary in this order, the first fastest.
std::vector<TilePlace> places_of_bits(const TiledWalk& tiles, const std::vector<int>& axes, i64 Offsets::* view) {
  std::vector<TilePlace> places;
  for (const int axis : axes) {
    int inner_bits = 0;
    for (int inner = axis + 1; inner < tiles.walk.rank; ++inner) inner_bits += tiles.side_bits[inner];
    const int field = inner_bits + tiles.walk.rank - 1 - axis;
    for (int bit = 0; bit < tiles.side_bits[axis]; ++bit) {
      const Offsets offsets = tiles.walk.strides[axis] * (i64{1} << bit);
      places.push_back({offsets.*view, offsets.index, 1U << (field + bit), 1U << (inner_bits + bit)});
    }
  }
  return places;
}

// Slots start out in the order of writing, where the lanes of a warp meet every bank. When reading, a lane bit may
// leave the bank unchanged; it is made to flip a bit of the bank that no other lane bit does.
void avoid_bank_conflicts(std::vector<TilePlace>& reading, std::vector<TilePlace>& writing) {
  constexpr int lane_bits = 5;
  constexpr u32 banks = (1U << lane_bits) - 1;
  u32 unused = banks;
  for (int bit = 0; bit < lane_bits; ++bit) unused &= ~reading[bit].slot;
  for (int bit = 0; bit < lane_bits; ++bit) {
    if ((reading[bit].slot & banks) != 0) continue;
    const u32 lowest = unused & -unused;
    unused -= lowest;
    std::ranges::find(writing, reading[bit].slot, &TilePlace::slot)->slot |= lowest;
    reading[bit].slot |= lowest;
  }
}

TileOrder order_of(const std::vector<TilePlace>& bits) {
  TileOrder order;
  std::copy_n(bits.begin(), tile_thread_bits, order.thread_bits);
  for (int step = 0; step < tile_steps; ++step)
    for (int bit = 0; bit < tile_step_bits; ++bit)
      if ((step >> bit & 1) != 0) order.steps[step] = order.steps[step] + bits[tile_thread_bits + bit];
  return order;
}

// Copies of one width share their kernels.
Transform simplest_form(const Transform& transform) {
  if (!transform.copies()) return transform;
  const Format format = std::ranges::find(type_rows, transform.conversion.to.bits, [](const TypeRow& row) {
                          return row.format.bits;
                        })->format;
  return {Transform::Kind::convert, {format, format}};
}

TileArguments plan_tiles(const void* from, void* to, const ConversionValues& values, const Walk& walk) {
  const TiledWalk tiles = cut_into_tiles(walk, tile_place_bits);
  std::vector<TilePlace> reading = places_of_bits(tiles, axes_of_from(walk), &Offsets::from);
  std::vector<TilePlace> writing = places_of_bits(tiles, axes_of_to(walk), &Offsets::to);
  avoid_bank_conflicts(reading, writing);
  return {from, to, values, tiles, order_of(reading), order_of(writing)};
}

}  // namespace

KernelSource transfer_kernel_source(const Transfer& transfer, const void* from, const void* to, const Walk& walk,
                                    int compute_capability) {
  const Transform transform = simplest_form(transfer.transform);
  const std::string constant = fmt::format("Transform{{Transform::Kind{{{}}}, {}}}", static_cast<int>(transform.kind),
                                           source_of(transform.conversion));
  const std::string name = transform.copies() ? fmt::format("stiletto_copy_{}_bits", transform.conversion.to.bits)
                                              : fmt::format("stiletto_{}_to_{}", identifier_of(transfer.plan.from),
                                                            identifier_of(transfer.plan.to));
  if (suits_packets(transform, from, to, walk))
    return walk_kernel_source(name + "_packets", "tensor/transfer_packets.cuh", "PacketArguments",
                              fmt::format("transfer_packets<{}>", constant), compute_capability);
  const bool aligned = is_aligned(from, transform.conversion.from.bits) && is_aligned(to, transform.conversion.to.bits);
  return walk_kernel_source(name + "_tiles", "tensor/transfer_tiles.cuh", "TileArguments",
                            fmt::format("transfer_tiles<{}, {}>", constant, aligned), compute_capability);
}

void transfer_on_gpu(const Transfer& transfer, const void* from, void* to, const Walk& walk, int gpu, Stream stream) {
  const Transform& transform = transfer.transform;
  const KernelSource source = transfer_kernel_source(transfer, from, to, walk, gpu_properties(gpu).compute_capability);
  if (suits_packets(transform, from, to, walk)) {
    const PacketArguments arguments = {
        static_cast<const u8*>(from) + walk.first.from * transform.conversion.from.bits / 8,
        static_cast<u8*>(to) + walk.first.to * transform.conversion.to.bits / 8, transfer.plan.values, walk.count,
        walk.first.index};
    launch_walk(source, gpu, divide_up(walk.count, PacketShape(transform).block_elements()), stream, &arguments);
  } else {
    const TileArguments arguments = plan_tiles(from, to, transfer.plan.values, walk);
    launch_walk(source, gpu, arguments.tiles.tile_count, stream, &arguments);
  }
}

}  // namespace stiletto
