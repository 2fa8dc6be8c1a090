// The sums of one tile, from packed operands:
//
//   for each block of K:
//     for each block of columns:    pack the panels of B, which stay in the L2 cache
//       for each band of rows:      pack those of A, unless the first block of columns has left them in the L3 cache
//         for each few rows, which stay in the L1 cache:
//           for each panel:         multiply in registers
//
// In the last block of K, each band of rows is handed on as soon as it is complete, and so is still in the cache.
#pragma once

#include <functional>

#include "cpu/packing.h"

namespace stiletto::cpu {

// A tile's sums take 4 MiB. With that many, packing costs a fiftieth of the time.
inline constexpr int max_tile_rows = 1032, max_tile_row_bytes = 4096;

// The most that is handed on at once.
inline constexpr int band_rows = 48;

// Takes the sums of a region, whose rows are padded to a multiple of max_lanes.
template <class Sum>
using Receiver = std::function<void(const Region& region, Rows<Sum> sums)>;

struct Task {
  Region tile;
  Wedge wanted;        // The other sums are left out, or may be anything.
  Matrix destination;  // Is only prefetched.
};

template <class Word>
void multiply_tile(const Packer<Word>& packer, const Factors& factors, const Task& task, const Receiver<Word>& receive);

}  // namespace stiletto::cpu
