// Kernels for a few rows of activations, which decode weights in registers on their way from memory. Lanes run along K.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/kernels.h"

namespace stiletto::cpu {

// A stretch of K, for some rows of activations and some of weights.
struct Dots {
  int rows, columns, steps;
  Rows<float> activations;  // In the kernel's order, and divided by its gain.
  Rows<const std::uint8_t> weights;
  // One row for each of the weights, with a value for every 2^block_shift of them, and room for a vector after those.
  Rows<float> scales, zero_points;
  int block_shift;
  std::array<std::int8_t, 16> table;  // The value of each code of 4 bits.
  Rows<double> sums;                  // Are added to.
};

struct DotKernel {
  // A step decodes so many vectors of weights, in which runs of `interleave` neighbours along K go to the same lane of
  // successive vectors. If a lane's whole step is one run, lanes may have scales of their own.
  int vectors, lanes, interleave;
  float gain;  // A power of two that decoding leaves in the weights.
  void (*multiply)(const Dots& dots);

  int step() const { return vectors * lanes; }
};

struct DotKernels {
  DotKernel f32, f16, bf16, e4m3, e5m2;
  // Without zero points, and with them.
  std::array<DotKernel, 2> s8, u8, nibbles;
  const DotKernels* narrower;  // Others, if any, whose shorter steps suit smaller blocks.
};

namespace N_AVX2 {  // NOLINT(readability-identifier-naming): Highway names it.
const DotKernels* dot_kernels();
}

}  // namespace stiletto::cpu
