// Where a convolution's operands lie. An element's offset is a sum of what its row and its place along K contribute,
// and so are its coordinates in the image, if there is one. Shared by host and device.
#pragma once

#include "gpu/kernels/pixels.cuh"

namespace stiletto::gpu::portable {

// What one axis of the matrix counts.
enum class Counting { plain, pixels, taps };

struct Contribution {
  i64 offset;
  u32 at[3];  // They wrap, so that one comparison tests both edges of the image.
};

struct AxisMap {
  i64 stride;  // Of the plain axis, of the images, or of the channels.
  i64 start, spatial_strides[3];
  u32 origins[3], steps[3];
  PixelCounter counter;
  Divisor channels;

  template <Counting counting>
  constexpr Contribution of(u32 number) const {
    if constexpr (counting == Counting::plain) return {number * stride, {}};
    const u32 spatial = counting == Counting::taps ? channels.quotient(number) : number;
    const Pixel pixel = counter[spatial];
    Contribution part{start + (counting == Counting::taps ? number - spatial * channels.value : pixel.image) * stride,
                      {}};
    for (int i = 0; i < 3; ++i)
      part.offset += pixel.at[i] * spatial_strides[i], part.at[i] = origins[i] + pixel.at[i] * steps[i];
    return part;
  }
};

struct ElementMap {
  AxisMap rows, depth;
  u32 extents[3];

  // Only the last `Axes` have edges to test.
  template <int Axes>
  constexpr bool contains(const Contribution& row, const Contribution& k) const {
    bool inside = true;
    for (int i = 3 - Axes; i < 3; ++i) inside &= row.at[i] + k.at[i] < extents[i];
    return inside;
  }
};

}  // namespace stiletto::gpu::portable
