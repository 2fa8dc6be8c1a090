// Kernels for a few rows of activations, which decode weights in registers on their way from memory. Lanes run along K.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/kernels.h"

namespace stiletto::cpu {

// No step of any kernel takes more weights, or more bytes.
inline constexpr int max_step = 8 * max_lanes, max_step_bytes = 128;

// A stretch of K, for some rows of activations and some of weights.
struct Dots {
  int rows, columns, steps;
  Rows<float> activations;  // In the kernel's order.
  Rows<const std::uint8_t> weights;
  // One row for each of the weights, with a value for every 2^block_shift of them, and room for a vector after those.
  Rows<float> scales, zero_points;
  int block_shift;
  std::array<std::int8_t, 16> table;  // The value of each code of 4 bits.
  float unit;                         // What a 1 in the table stands for.
  Rows<double> sums;                  // Are added to.
};

struct DotKernel {
  // A step decodes so many vectors of weights. If they are interleaved, each lane holds neighbours, and lanes may have
  // scales of their own; if not, each vector does, and a step has one scale.
  int vectors, lanes;
  bool is_interleaved;
  // Whether decoding leaves a power of two in the weights, which extreme activations could not bear.
  bool shifts_exponents;
  void (*multiply)(const Dots& dots);

  int step() const { return vectors * lanes; }
};

struct DotKernels {
  DotKernel f32, f16, bf16, e4m3, e5m2;
  // Without zero points, and with them.
  std::array<DotKernel, 2> s8, u8, nibbles;
};

}  // namespace stiletto::cpu
