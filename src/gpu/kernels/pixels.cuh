// From the number of a convolution's pixel, or tap, to its coordinates. Shared by host and device. All are below 2^31.
#pragma once

#include "gpu/kernels/tile_order.cuh"

namespace stiletto::gpu {

struct Pixel {
  u32 image, at[3];
};

// The last axis varies fastest.
struct PixelCounter {
  Divisor counts[3];

  constexpr Pixel operator[](u32 number) const {
    const u32 line = counts[2].quotient(number), plane = counts[1].quotient(line), image = counts[0].quotient(plane);
    return {image, {plane - image * counts[0].value, line - plane * counts[1].value, number - line * counts[2].value}};
  }
};

// A RowSpread of problem/contraction.h.
struct SpreadArguments {
  PixelCounter pixels;
  u32 per_image, per_position[3];

  constexpr u32 row_of(u32 row) const {
    const auto [image, at] = pixels[row];
    return image * per_image + at[0] * per_position[0] + at[1] * per_position[1] + at[2] * per_position[2];
  }
};

}  // namespace stiletto::gpu
