// Whether strided views share memory. The answer is exact: views that interleave, such as two column ranges of one
// buffer, do not overlap although their address ranges do.
#pragma once

#include <array>
#include <cstdint>

namespace stiletto {

// The bytes of a batch of matrices. From its first byte to its last there are at most 2^60.
struct Footprint {
  std::uintptr_t address = 0;  // Of element (0, 0, 0).
  int element_bytes = 1;
  std::array<std::int64_t, 3> extents = {};
  std::array<std::int64_t, 3> strides = {};  // In elements.

  bool is_empty() const { return extents[0] == 0 || extents[1] == 0 || extents[2] == 0; }
};

// The search is bounded, and gives up only on large interleaved views whose strides are unrelated.
enum class Overlap { no, yes, undecided };

Overlap overlap(const Footprint& first, const Footprint& second);

// Whether two of its elements lie at one address.
Overlap self_overlap(const Footprint& footprint);

}  // namespace stiletto
