// The order in which a persistent grid visits the tiles of a batch of matrices. Shared by host and device.
//
// The tiles that are in work at one time should form a squarish patch, so that they share operands in L2. The matrix is
// therefore cut into bands. The order runs across a band first, then along it, and turns around for the next band,
// which starts with the operand that is still in L2.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto::gpu {

// Division by a number that is known before the launch, as one multiplication. Both numbers are below 2^31.
struct Divisor {
  u32 value = 1, multiplier = 1U << 31, shift = 31;

  Divisor() = default;
  constexpr explicit Divisor(u32 divisor) : value(divisor) {
    while ((u64{1} << (shift - 31)) < divisor) ++shift;
    multiplier = static_cast<u32>(divide_up(u64{1} << shift, divisor));
  }

  constexpr u32 quotient(u32 dividend) const { return static_cast<u32>(u64{dividend} * multiplier >> shift); }
};

struct TileIndex {
  u32 batch, row, column;
};

class TileOrder {
 public:
  TileOrder() = default;

  // A band is `band_width` rows of tiles if `bands_of_rows`, or else that many columns. No count is 0.
  constexpr TileOrder(TileIndex counts, u32 band_width, bool bands_of_rows)
      : count_(counts.batch * counts.row * counts.column),
        length_(bands_of_rows ? counts.column : counts.row),
        bands_of_rows_(bands_of_rows),
        per_batch_(counts.row * counts.column) {
    const u32 across = bands_of_rows ? counts.row : counts.column;
    width_ = Divisor(band_width < across ? band_width : across);
    per_band_ = Divisor(width_.value * length_);
    last_band_ = (across - 1) / width_.value;
    last_width_ = Divisor(across - last_band_ * width_.value);
  }

  constexpr u32 count() const { return count_; }

  constexpr TileIndex operator[](u32 position) const {
    const u32 batch = per_batch_.quotient(position), in_batch = position - batch * per_batch_.value;
    const u32 band = per_band_.quotient(in_batch), in_band = in_batch - band * per_band_.value;
    const Divisor width = band == last_band_ ? last_width_ : width_;
    const u32 steps = width.quotient(in_band);
    const u32 across = band * width_.value + in_band - steps * width.value;
    const u32 along = band % 2 == 0 ? steps : length_ - 1 - steps;
    return bands_of_rows_ ? TileIndex{batch, across, along} : TileIndex{batch, along, across};
  }

 private:
  u32 count_ = 0, length_ = 0, last_band_ = 0;
  bool bands_of_rows_ = true;
  Divisor per_batch_, per_band_, width_, last_width_;
};

}  // namespace stiletto::gpu
