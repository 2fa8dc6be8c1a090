#pragma once

#include <cstdint>
#include <limits>

namespace stiletto {

// The part of a matrix that shares one scale, in that matrix's own rows and columns. A matrix of R x C has
// ceil(R / rows) x ceil(C / columns) scales, so a partial block at an edge has a scale of its own.
// An axis of `whole` has exactly one.
struct Block {
  static constexpr std::int64_t whole = std::numeric_limits<std::int64_t>::max();

  std::int64_t rows = whole;
  std::int64_t columns = whole;

  static constexpr Block per_tensor() { return {whole, whole}; }
  static constexpr Block per_row() { return {1, whole}; }
  static constexpr Block per_column() { return {whole, 1}; }

  bool operator==(const Block&) const = default;
};

}  // namespace stiletto
