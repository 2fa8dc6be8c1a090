// What an expression stands for: a node, and what the language knows of it that the graph does not.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "epilogue/complex.h"
#include "epilogue/graph.h"

namespace stiletto::epilogue {

// How one axis of a value came to be. Its length alone does not tell, because M and N may be 1.
struct AxisOrigin {
  // Where two values meet, the later kind wins.
  enum class Kind {
    absent,   // As the rows of a bias are.
    removed,  // By a reduction.
    single,   // There, but only to broadcast.
    full,
  };

  Kind kind = Kind::absent;
  // After a reduction in blocks, an element stands for `block` places of an axis that had `covered`.
  std::int64_t block = 1, covered = 0;

  bool is_full() const { return kind == Kind::full; }
};

struct Value {
  enum class Role { ordinary, codes, scales };  // The results of `quantize` can only be outputs.

  NodeId node = 0;
  AxisOrigin rows = {}, columns = {};
  std::optional<DataType> type = {};  // What the text has cast it to.
  bool is_reduction = false;          // It depends on whole matrices through reductions alone.
  Role role = Role::ordinary;
  std::optional<Block> scale_block = {};  // Of codes.
  std::optional<NodeId> imaginary = {};   // Of a complex value, whose `node` is its real part.

  Complex parts() const { return {node, imaginary}; }
  Value with(Complex parts) const {
    Value other = *this;
    other.node = parts.real, other.imaginary = parts.imaginary;
    return other;
  }
  // A cast of a complex value is to a complex type, which a part cannot have.
  Value real_part() const { return imaginary ? Value{node, rows, columns, {}, is_reduction} : *this; }
};

// What a tuple stands for, or a function with several results.
using Values = std::vector<Value>;

inline constexpr Axis both_axes[] = {Axis::row, Axis::column};

// One side of a Shape, a Block or a Value.
template <class Pair>
constexpr auto& along(Pair& pair, Axis axis) {
  return axis == Axis::row ? pair.rows : pair.columns;
}

// A block along one axis only.
constexpr Block block_along(Axis axis, std::int64_t length) {
  return axis == Axis::row ? Block{length, 1} : Block{1, length};
}

// Whether a block's side cuts an axis into parts, and so is neither one element nor all of them.
constexpr bool is_partial(std::int64_t side) { return side != 1 && side != Block::whole; }

// What `convert` does if it is not told.
constexpr Rounding default_rounding(DataType type) {
  return type == DataType::ue8m0 ? Rounding::toward_positive : Rounding::nearest_even;
}

// Added to the seed of a stochastic cast, so that it does not draw the numbers of a dropout with that seed.
inline constexpr std::uint64_t rounding_seed_offset = 0x5851f42d4c957f2d;

}  // namespace stiletto::epilogue
