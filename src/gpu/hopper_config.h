// A tiling, and all that follows from it for one contraction: the constants of a Hopper kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "gpu/chunk_plan.h"
#include "gpu/launch.h"

namespace stiletto::gpu {

// How many values of K a stage holds.
inline int step_depth(DataType type) { return int{step_bytes} * 8 / bits_of(type); }

// kernels/piece.cuh and kernels/cursors.cuh explain the terms.
struct Tiling {
  int consumers = 2, slabs = 1;
  int piece_columns = 128, pieces_across = 1;
  int cluster_m = 1, cluster_n = 1;
  int resident = 1;                // With 2, a block of the next kernel fits on the SM beside this one's.
  int teams = 1;                   // With 2, ping-pong.
  int a_halves = 1, b_halves = 1;  // 2 for a gated operand.
  bool operator==(const Tiling&) const = default;

  int rows() const { return consumers * slabs * 64; }
  int columns() const { return piece_columns * pieces_across; }
  int result_rows() const { return rows() / a_halves; }
  int result_columns() const { return columns() / b_halves; }
  int cluster_size() const { return cluster_m * cluster_n; }
  // Consumers can take over the producers' registers only if those are a whole warpgroup.
  bool trades_registers() const { return consumers * teams > 1; }
  // Of the 512 that a lane has for all the warps on its scheduler, where they are traded.
  int producer_registers() const { return consumers > 2 ? 32 : 40; }
  int consumer_registers() const { return consumers > 2 ? 160 : 232; }
  int threads() const { return consumers * teams * 128 + (trades_registers() ? 128 : 64); }
};

// What a kernel does with the sums of a tile. kernels/split_consumers.cuh has the last three.
enum class Role { whole_tiles, slice_of_cluster, parts, finish_parts };

struct HopperConfig {
  struct Operand {
    DataType type = {};
    bool k_major = true;
    int rows = 0, halves = 1;
    int shares = 1;  // How many blocks of the cluster each load a part of the tile for all.
    int scale_count = 0, scale_granule = 1;
    std::int64_t scale_rows = 1, steps_per_scale = 1;

    bool has_edge_box() const { return k_major && shares == 1 && halves == 1; }
    bool operator==(const Operand&) const = default;
  };
  // kernels/result_writer.cuh explains the terms.
  struct Output {
    int chunk_columns = 0, groups = 1, words = 0, buffer_bytes = 0, buffers = 1;
    int held_chunks = 0, early_chunks = 0, input_stages = 0;
    bool prefetches = false;
    bool operator==(const Output&) const = default;
  };

  Tiling tiling;
  Role role = Role::whole_tiles;
  Operand a, b;
  Output output;
  Effort effort;  // Without the bytes that come through the ring.
  bool promotes = false;
  bool compact = false;  // Loops in place of copies of the epilogue.
  bool plain = false;    // No store overlaps with the same consumer's multiplies.
  int stages = 0, lag = 0, inbox_bytes = 0;
  bool operator==(const HopperConfig&) const = default;

  int step_depth() const { return gpu::step_depth(a.type); }
  // Whether a tile's results wait in registers while the next is multiplied.
  bool holds_results() const { return !promotes && role == Role::whole_tiles && tiling.teams == 1 && !plain; }
  int warps() const { return 4 * tiling.consumers * tiling.teams; }
  int staging_bytes() const { return warps() * output.buffers * output.buffer_bytes; }
  int chunks() const {
    return tiling.slabs / tiling.a_halves * divide_up(tiling.result_columns(), output.chunk_columns);
  }
  int sum_bytes() const { return tiling.rows() * tiling.columns() * 4; }
  int stage_bytes() const;  // With its scales and barriers.
  int shared_bytes() const { return stages * stage_bytes() + staging_bytes() + inbox_bytes + 8; }
};

// Why no tiling can serve the contraction, even after repacking; nothing if some can.
std::optional<std::string> beyond_hopper(const Contraction& contraction, const Target& target);

// Whether sums move from the tensor cores' accumulator to F32 after every step along K.
bool promotes(const Contraction& contraction);

// The config, or why this tiling cannot serve. TMA must be able to load both operands.
std::variant<HopperConfig, std::string> configure(const Contraction& contraction, const ChunkPlan& chunks,
                                                  const Tiling& tiling, Role role, const Target& target);

}  // namespace stiletto::gpu
