// A counter-based generator: the bits at an index need no earlier ones, so any thread of any device can draw them.
#pragma once

#include "runtime/integers.cuh"

namespace stiletto {

// The output function of SplitMix64. Each bit of the input changes about half of the result's.
constexpr u64 mix_bits(u64 bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// The seed is mixed first, so that seeds 1, 2, 3... do not give shifted copies of one sequence.
constexpr u64 random_bits(u64 seed, u64 index) {
  constexpr u64 golden_ratio = 0x9e3779b97f4a7c15;
  return mix_bits(mix_bits(seed + golden_ratio) + index * golden_ratio);
}

}  // namespace stiletto
