// How one kernel deals a pass out to its threads; see kernels/standalone/frame.cuh.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gpu/kernels/standalone/arguments.cuh"
#include "gpu/launch.h"
#include "problem/pass.h"

namespace stiletto::gpu::standalone {

// After `split_reductions`, each runs along one axis.
enum class Direction {
  down,    // Over rows, in the registers of a block that walks down a strip.
  thread,  // Over a few columns, by one thread.
  lanes,   // Over a power of two of packets, by so many neighbouring lanes.
  team,    // Over any other block of columns, which is then the kernel's segment.
};

std::optional<Direction> direction_of(const epilogue::Node& node);

bool is_elementwise(const epilogue::Node& node);

// Strips up to this height are walked by blocks of the usual shape, which can do the rest of the graph on the way.
inline constexpr std::int64_t max_short_strip = 256;

// Up to so many rows, each thread sums a whole column by itself, as the weighted combine of a token's experts needs.
inline constexpr std::int64_t max_flat_strip = 16;

// The lanes of a team in a strip that is taller than either. Its blocks are as narrow as a cache line of F32 allows.
int lanes_in_tall_strip(std::int64_t columns);

// A value with one column for each `block` of `columns`. It is worked out by the threads that have those columns.
struct Grain {
  std::int64_t columns, block = 1;
};

// How a team goes through one row of a value: thread t takes the packets t, t + threads, and so on.
struct Sweep {
  int threads;
  int packets;  // For each thread at a time.
  bool loops;   // Otherwise that is all, and what the threads have loaded is still there for the next sweep.
};

struct Layout {
  // The pass has one number of rows, apart from values that are broadcast and from the results of one kind of strip.
  Layout(const Pass& pass, const Target& target);

  Sweep sweep(std::int64_t width) const;
  bool team_is_block() const { return lanes > warp_lanes; }
  int teams() const { return threads / lanes; }
  int step_rows() const { return teams() * rows_at_once; }
  std::int64_t strip_rows() const;
  std::int64_t strips() const;
  std::int64_t segments() const;

  std::vector<Grain> grains;  // One for each node.
  std::int64_t rows = 1;
  std::int64_t columns = 1;           // Of the widest sweep. The source does not hold this number.
  std::int64_t segment = 0;           // May be Block::whole.
  bool reduces_segments = false;      // Otherwise a segment is one packet for each lane.
  std::optional<std::int64_t> strip;  // The rows of a block of the reductions that run down.
  int lanes = 1, threads = 0;         // Of a team, and of a block.
  int rows_at_once = 1;               // For each team.
  std::optional<Grouping> grouping;   // If the kernel's rows are those that groups divide.
};

}  // namespace stiletto::gpu::standalone
