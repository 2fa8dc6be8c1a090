// A convolution's windows, by TMA's im2col mode: one load brings 128 bytes of channels of one tap, for a run of pixels.
#pragma once

#include "gpu/kernels/hopper/stage_ring.cuh"

namespace stiletto::gpu {

// A step takes some channels of one tap.
struct TapStep {
  TapStep(const WindowArguments& windows, u32 step, u32 depth) {
    const u32 number = windows.steps_per_tap.quotient(step);
    tap = windows.taps[number], channel = (step - number * windows.steps_per_tap.value) * depth;
  }

  Pixel tap;
  u32 channel;
};

// Stands in for a TileShare. Nothing is shared or started early.
template <class Operand>
class TileWindows {
  static constexpr u32 depth = step_bytes / Operand::element_bytes;

 public:
  TileWindows(const HopperOperand& operand, const WindowArguments& windows, const Corner& corner, u32 row, u32, u16)
      : map_(operand.map),
        windows_(windows),
        first_channel_(corner.batch * windows.channels_per_entry),
        row_(row),
        base_(base_of(row)) {}

  void load(u32 tile, u32 step, u32 barrier) const {
    if constexpr (Operand::k_major) {
      load_run(tile, base_, TapStep(windows_, step, depth), barrier);
    } else {
      // The pixels are a step's, and each square has 64 channels of one tap.
      const Pixel base = base_of(step * depth);
#pragma unroll
      for (u32 square = 0; square < Operand::rows; square += 64)
        load_run(tile + square * step_bytes, base, TapStep(windows_, (row_ + square) / 64, depth), barrier);
    }
  }

  void start_early(u32, u32, u32, u32) const {}

  const HeadStart head_start = {};
  static constexpr u32 bytes = Operand::rows * step_bytes;

 private:
  // The lowest place that the pixel's window meets.
  Pixel base_of(u32 number) const {
    Pixel pixel = windows_.positions[number];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) pixel.at[axis] = windows_.lowest[axis] + pixel.at[axis] * windows_.step[axis];
    return pixel;
  }

  void load_run(u32 to, const Pixel& base, const TapStep& at, u32 barrier) const {
    u16 offsets[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis)
      offsets[axis] = windows_.first_offset[axis] + at.tap.at[axis] * windows_.dilation[axis];
    load_pixels<Operand::spatial_axes>(to, map_, first_channel_ + at.channel, base.image, base.at, offsets, barrier);
  }

  const TensorMap& map_;
  const WindowArguments& windows_;
  u32 first_channel_, row_;
  Pixel base_;
};

}  // namespace stiletto::gpu
