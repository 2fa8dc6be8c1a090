// An epilogue's random numbers, for host and device code alike. Each follows from the seed and its own coordinates
// alone, so a backward pass can draw the forward pass's dropout again, whatever the plan or the device.
#pragma once

#include "numeric/random.cuh"

namespace stiletto::epilogue {

constexpr u64 row_key(u64 seed, i64 batch, i64 row) { return random_bits(random_bits(seed, batch), row); }

// A multiple of 2^-24 in [0, 1). The work for each element is all in 32 bits, which suits a GPU.
constexpr float draw(u64 key, i64 column) {
  u32 bits = (static_cast<u32>(column) + static_cast<u32>(key)) * 0x9e3779b1;
  bits = (bits ^ bits >> 16 ^ static_cast<u32>(key >> 32)) * 0x85ebca6b;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35;
  return static_cast<float>(bits >> 8) * 0x1p-24F;
}

}  // namespace stiletto::epilogue
