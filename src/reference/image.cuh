// Which element of a convolution's operand each term of a sum takes, straight from the definition
//
//   y[n, k, p] = sum over c and t of x[n, c of k's group, p * stride + t * dilation - padding] * w[k, c, t].
//
// The sums for dx and dw are those of the same triples of elements. For host and GPU alike.
#pragma once

#include "numeric/codes.cuh"

namespace stiletto::reference {

// A convolution of fewer axes has more in front, like this one.
struct SpatialAxis {
  i64 x_length = 1, y_length = 1, taps = 1;
  i64 stride = 1, dilation = 1, padding = 0;
  i64 memory_stride = 0;  // Of the operand.
};

// An operand of a convolution, as a factor whose columns run along the sum.
struct Image {
  enum class Reading {
    none,       // The operand is a matrix.
    x_for_y,    // A row for each pixel of y, and a column for each tap and channel of the group.
    w_for_y,    // A row for each channel of y.
    dy_for_dx,  // A row for each pixel of dx, and a column for each tap and channel of the group.
    w_for_dx,   // A row for each channel of dx.
    dy_for_dw,  // A row for each channel, and a column for each pixel.
    x_for_dw,   // A row for each tap and channel of the group, and a column for each pixel of dy.
    whole,      // Each element once: a row for each place on the first two axes, which x's lengths describe.
  };
  struct Element {
    bool exists = true;
    i64 offset = 0;
  };

  Reading reading = Reading::none;
  SpatialAxis axes[3];
  i64 outer_stride = 0, channel_stride = 0;
  i64 x_channels = 1, y_channels = 1;  // Of one group.
  i64 group = 0;                       // For the readings whose rows do not tell it.
  bool flips_filter = false;

  Element at(i64 row, i64 column) const {
    switch (reading) {
      case Reading::x_for_y: return x_at(row, column);
      case Reading::x_for_dw: return x_at(column, row);
      case Reading::dy_for_dx: return dy_at(row, column);
      case Reading::w_for_y: return element(row, column % x_channels, column / x_channels, &SpatialAxis::taps);
      case Reading::w_for_dx:
        return element(row / x_channels * y_channels + column % y_channels, row % x_channels, column / y_channels,
                       &SpatialAxis::taps);
      case Reading::dy_for_dw: return element(0, row, column, &SpatialAxis::y_length);
      default: return element(row / x_channels, row % x_channels, column, &SpatialAxis::x_length);
    }
  }

 private:
  // Removes the last digit, in this base, from a number.
  static i64 take_digit(i64& number, i64 base) {
    if (base == 1) return 0;
    const i64 digit = number % base;
    number /= base;
    return digit;
  }

  // What is left of `place` after the spatial axes counts along the first axis.
  Element element(i64 outer, i64 channel, i64 place, i64 SpatialAxis::* length) const {
    i64 offset = channel * channel_stride;
    for (int index = 2; index >= 0; --index)
      offset += take_digit(place, axes[index].*length) * axes[index].memory_stride;
    return {true, offset + (outer + place) * outer_stride};
  }

  // From a pixel of y times the stride, to the pixel of x that the next digit of `tap` meets.
  i64 take_reach(i64& tap, const SpatialAxis& axis) const {
    const i64 stored = take_digit(tap, axis.taps);
    return (flips_filter ? axis.taps - 1 - stored : stored) * axis.dilation - axis.padding;
  }

  Element x_at(i64 y_pixel, i64 tap) const {
    i64 offset = (group * x_channels + take_digit(tap, x_channels)) * channel_stride;
    for (int index = 2; index >= 0; --index) {
      const SpatialAxis& axis = axes[index];
      const i64 place = take_digit(y_pixel, axis.y_length) * axis.stride + take_reach(tap, axis);
      if (place < 0 || place >= axis.x_length) return {false};
      offset += place * axis.memory_stride;
    }
    return {true, offset + y_pixel * outer_stride};
  }

  Element dy_at(i64 x_pixel, i64 tap) const {
    i64 offset = (group * y_channels + take_digit(tap, y_channels)) * channel_stride;
    for (int index = 2; index >= 0; --index) {
      const SpatialAxis& axis = axes[index];
      i64 place = take_digit(x_pixel, axis.x_length) - take_reach(tap, axis);
      if (place < 0 || take_digit(place, axis.stride) != 0 || place >= axis.y_length) return {false};
      offset += place * axis.memory_stride;
    }
    return {true, offset + x_pixel * outer_stride};
  }
};

}  // namespace stiletto::reference
