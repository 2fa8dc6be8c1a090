// How split K and stream-K deal out the steps of some tiles. Shared by host and device.
//
// The tiles' steps are laid end to end, `pitch` apart, and cut into shares of one length. With a pitch that is a
// multiple of that length, every tile is split alike; with a pitch of just the tile's steps, shares straddle tiles and
// come out even. A part is what one share holds of one tile. Its sums go to a slot of their own.
#pragma once

#include "gpu/kernels/tile_order.cuh"

namespace stiletto::gpu {

class Shares {
 public:
  struct Part {
    u32 share, tile, first_step, steps;

    constexpr u32 slot() const { return share + tile; }
  };

  Shares() = default;

  // At most `slices` parts for each tile.
  static constexpr Shares slices(u32 tiles, u32 k_steps, u32 slices) {
    const u32 length = divide_up(k_steps, slices);
    return {tiles, k_steps, length, round_up(k_steps, length)};
  }

  // At most `workers` shares in all.
  static constexpr Shares even(u32 tiles, u32 k_steps, u32 workers) {
    return {tiles, k_steps, divide_up(tiles * k_steps, workers), k_steps};
  }

  constexpr u32 count() const { return count_; }
  constexpr u32 tiles() const { return tiles_; }
  constexpr u32 length() const { return length_.value; }
  constexpr u32 slot_count() const { return count_ + tiles_ - 1; }

  // A tile's parts lie in these slots, in the order of K.
  constexpr u32 first_slot(u32 tile) const { return length_.quotient(tile * pitch_.value) + tile; }
  constexpr u32 last_slot(u32 tile) const { return length_.quotient(tile * pitch_.value + k_steps_ - 1) + tile; }

  constexpr Part first_part(u32 share) const { return part(share, pitch_.quotient(share * length())); }
  constexpr bool is_last(const Part& of_share) const {
    return of_share.tile + 1 == tiles_ || (of_share.tile + 1) * pitch_.value >= (of_share.share + 1) * length();
  }
  constexpr Part after(const Part& of_share) const { return part(of_share.share, of_share.tile + 1); }

 private:
  constexpr Shares(u32 tiles, u32 k_steps, u32 length, u32 pitch)
      : count_(divide_up(tiles * pitch, length)), tiles_(tiles), k_steps_(k_steps), length_(length), pitch_(pitch) {}

  constexpr Part part(u32 share, u32 tile) const {
    const u32 start = share * length(), origin = tile * pitch_.value, end = start + length() - origin;
    const u32 first = start > origin ? start - origin : 0;
    return {share, tile, first, (end < k_steps_ ? end : k_steps_) - first};
  }

  u32 count_ = 0, tiles_ = 0, k_steps_ = 0;
  Divisor length_, pitch_;
};

}  // namespace stiletto::gpu
