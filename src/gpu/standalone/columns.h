// Which column of a node a thread is after, as far as that is known before the kernel runs. Following it through the
// nodes that move columns shows which elements can share a load, and which lanes can share a reduction.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "epilogue/graph.h"
#include "gpu/standalone/statements.h"

namespace stiletto::gpu::standalone {

// base + offset. For a thread beyond an edge, and on the side of a join that is not chosen, it may be any number.
struct Column {
  std::string base = "0";     // A name in the source.
  std::int64_t multiple = 0;  // A divisor of the base, or 0 if that is 0.
  std::int64_t offset = 0;
  // Each group of 2^i neighbouring lanes stays within one aligned run of spans[i] columns; 0 if that is not known.
  std::array<std::int64_t, 6> spans = {1, 1, 1, 1, 1, 1};
  bool is_own = false;  // The base is that of a packet which the sweep gave this thread.
  // If this is the number of the block of `own_block` columns that holds such a packet: the packet's base.
  std::string own_base = {};
  std::int64_t own_block = 0;

  Column operator+(std::int64_t distance) const;
  std::string text() const;
  // How many columns from the base on are sure to be an aligned packet.
  int aligned_count() const;
};

// The team's segment, as a column of a value that has one for each.
Column segment_column();

// Where an element of a Join comes from.
struct JoinSource {
  std::array<std::optional<Column>, 2> sides;
  std::string is_first;  // If there are both.
};

// Each gives the operand's column for one of the node's.
Column source_of(const epilogue::Take& take, const Column& column, Statements& statements);
JoinSource source_of(const epilogue::Join& join, const Column& column, Statements& statements);
Column block_holding(const Column& column, std::int64_t block, Statements& statements);
Column start_of_block(const Column& number, std::int64_t block, Statements& statements);

// This lane's packet of a block that neighbouring lanes share; nothing unless they are all after the same block.
std::optional<Column> share_of_block(const Column& number, std::int64_t block, Statements& statements);

}  // namespace stiletto::gpu::standalone
