// A tiling, and all that follows from it for one contraction: the constants of a Hopper kernel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gpu/chunk_plan.h"
#include "gpu/hopper/reading.h"
#include "gpu/kernels/hopper/arguments.cuh"
#include "gpu/launch.h"

namespace stiletto::gpu {

// kernels/hopper/piece.cuh and kernels/hopper/cursors.cuh explain the terms.
struct Tiling {
  int consumers = 2, slabs = 1;
  int piece_columns = 128, pieces_across = 1;
  int cluster_m = 1, cluster_n = 1;
  int resident = 1;                // With 2, a block of the next kernel fits on the SM beside this one's.
  int teams = 1;                   // With 2, ping-pong.
  int a_halves = 1, b_halves = 1;  // 2 for a gated operand.
  int boxes = 1;                   // Of B, in a step.
  int shifts = 1;                  // With 2, twice the consumers take the steps in turn.
  bool operator==(const Tiling&) const = default;

  // How many values of K a stage holds.
  int step_depth(DataType b) const { return boxes * int{step_bytes} * 8 / bits_of(b); }
  int rows() const { return consumers * slabs * 64; }
  int columns() const { return piece_columns * pieces_across; }
  int result_rows() const { return rows() / a_halves; }
  int result_columns() const { return columns() / b_halves; }
  int cluster_size() const { return cluster_m * cluster_n; }
  // Consumers can take over the producers' registers only if those are a whole warpgroup.
  bool trades_registers() const { return consumers * teams > 1 && resident == 1 && shifts == 1; }
  // Of the 512 that a lane has for all the warps on its scheduler, where they are traded.
  int producer_registers() const { return consumers > 2 ? 32 : 40; }
  int consumer_registers() const { return consumers > 2 ? 160 : 232; }
};

// What a kernel does with the sums of a tile. kernels/hopper/split_consumers.cuh has the last three.
enum class Role { whole_tiles, slice_of_cluster, parts, finish_parts };

// Where the arguments lie, if one launch serves several products.
enum class Listing { none, in_arguments, in_table };

// How a block finds its tiles: by counting, or through the searches of kernels/hopper/tile_searches.cuh.
enum class Search { none, groups, triangle };

Search search_for(const Contraction& contraction);

struct HopperConfig {
  struct Operand {
    DataType type = {};
    bool k_major = true;
    int rows = 0, halves = 1;
    int shares = 1;  // How many blocks of the cluster each load a part of the tile for all.
    int scale_count = 0, scale_granule = 1;
    std::int64_t scale_rows = 1, steps_per_scale = 1;
    int line_bytes = step_bytes, boxes = 1;
    bool starts_anywhere = false;  // Its rows are those of groups.
    bool has_window = false, is_gathered = false;
    int spatial_axes = 0;  // Of windows.
    bool is_filter = false;
    int triangle = 0, row_shift = 0, depth_shift = 0;  // 1 if all above the diagonal is 0, and -1 if all below.

    int bytes() const { return rows * boxes * line_bytes; }
    bool has_edge_box() const { return k_major && shares == 1 && halves == 1 && !starts_anywhere && spatial_axes == 0; }
    bool operator==(const Operand&) const = default;
  };
  // kernels/hopper/sidecars.cuh explains the terms.
  struct Sidecar {
    prepare::Part part;
    DataType type;
    bool along_k;
    std::int64_t block_depth;
    int lines, line_bytes;  // Of one box.

    int bytes(int halves) const { return halves * round_up(lines * line_bytes, 128); }
    bool operator==(const Sidecar&) const = default;
  };
  // kernels/hopper/result_writer.cuh explains the terms.
  struct Output {
    int chunk_columns = 0, groups = 1, words = 0, buffer_bytes = 0, buffers = 1;
    int held_chunks = 0, early_chunks = 0, input_stages = 0;
    bool prefetches = false;
    bool operator==(const Output&) const = default;
  };

  Tiling tiling;
  Role role = Role::whole_tiles;
  Operand a, b;
  Reading reading;
  Search search = Search::none;
  std::optional<Grouping> grouping = {};
  std::vector<Sidecar> sidecars = {};
  int batch = 0;  // Of instructions, where wgmma is fed from registers.
  Listing listing = Listing::none;
  Output output;
  Effort effort;         // Without the bytes that come through the ring.
  bool compact = false;  // Loops in place of copies of the epilogue.
  bool plain = false;    // No store overlaps with the same consumer's multiplies.
  int stages = 0, lag = 0, inbox_bytes = 0;
  bool operator==(const HopperConfig&) const = default;

  int step_depth() const { return tiling.step_depth(b.type); }
  int instruction_depth() const { return (reading.feed == Feed::positions ? 512 : 256) / bits_of(b.type); }
  bool promotes() const { return reading.run > 0; }
  bool is_fed() const { return reading.feed != Feed::nothing; }
  bool multiplies_integers() const { return b.type == DataType::s8 || b.type == DataType::u8; }
  bool varies_in_depth() const { return grouping == Grouping::depth_ends || a.triangle != 0 || b.triangle != 0; }
  // A warp each for the operands, the scales and the search; and what is left of a warpgroup gathers.
  int busy_warps() const { return 1 + (a.scale_count + b.scale_count > 0 ? 1 : 0) + (search != Search::none ? 1 : 0); }
  int gathering_warps() const { return a.is_gathered || b.is_gathered ? 4 - busy_warps() : 0; }
  int threads() const {
    return 32 *
           (warps() * tiling.shifts + (tiling.trades_registers() ? 4 : std::max(2, busy_warps() + gathering_warps())));
  }
  int register_limit() const;  // Of a consumer.
  // Whether a tile's results wait in registers while the next is multiplied.
  bool holds_results() const { return !promotes() && role == Role::whole_tiles && tiling.teams == 1 && !plain; }
  int warps() const { return 4 * tiling.consumers * tiling.teams; }
  int staging_bytes() const { return warps() * output.buffers * output.buffer_bytes; }
  int chunks() const {
    return tiling.slabs / tiling.a_halves * divide_up(tiling.result_columns(), output.chunk_columns);
  }
  int sum_bytes() const { return tiling.rows() * tiling.columns() * 4; }
  int sidecar_bytes() const;
  int stage_bytes() const;  // With its scales and barriers.
  int fixed_bytes() const {
    return inbox_bytes + (tiling.shifts - 1) * sum_bytes() + 8 +
           (search != Search::none ? int{queue_length * queue_place_bytes} : 0);
  }
  int shared_bytes() const { return stages * stage_bytes() + staging_bytes() + fixed_bytes(); }
};

// Why no tiling can serve a contraction of these sizes on this card; nothing if some can.
std::optional<std::string> beyond_hopper(const Contraction& contraction, const Target& target);

// The config, or why this tiling cannot serve. TMA must be able to load both operands.
std::variant<HopperConfig, std::string> configure(const Contraction& contraction, const Reading& reading,
                                                  const ChunkPlan& chunks, const Tiling& tiling, Role role,
                                                  const Target& target);

}  // namespace stiletto::gpu
