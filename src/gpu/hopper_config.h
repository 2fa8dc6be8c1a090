// A tiling, and all that follows from it for one contraction: the constants of a Hopper kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "gpu/launch.h"

namespace stiletto::gpu {

// How many values of K a stage holds: 128 bytes of each row.
inline int step_depth(DataType type) { return 128 * 8 / bits_of(type); }

// kernels/piece.cuh and kernels/tile.cuh explain the terms.
struct Tiling {
  int consumers = 2, slabs = 1;
  int piece_columns = 128, pieces_across = 1;
  int cluster_m = 1, cluster_n = 1;

  int rows() const { return consumers * slabs * 64; }
  int columns() const { return piece_columns * pieces_across; }
  int cluster_size() const { return cluster_m * cluster_n; }
  int threads() const { return (consumers + 1) * 128; }
};

struct HopperConfig {
  struct Operand {
    DataType type = {};
    bool k_major = true;
    int rows = 0;
    int shares = 1;  // How many blocks of the cluster each load a part of the tile for all.
    int scale_count = 0, scale_granule = 1;
    std::int64_t scale_rows = 1, steps_per_scale = 1;
  };
  // kernels/result_writer.cuh explains the terms.
  struct Output {
    DataType type = {};
    bool row_major = true, by_tma = true;
    int chunk_columns = 0, box_columns = 0, buffers = 0, held_chunks = 0;
  };

  Tiling tiling;
  Operand a, b;
  Output output;
  bool promotes = false, rolls_epilogue = false;
  int stages = 0, unroll = 1;
  int producer_registers = 0, consumer_registers = 0;

  int step_depth() const { return gpu::step_depth(a.type); }
  int chunk_bytes() const { return 16 * output.chunk_columns * bits_of(output.type) / 8; }
  int staging_bytes() const { return 4 * tiling.consumers * output.buffers * chunk_bytes(); }
  int stage_bytes() const;  // With its scales and barriers.
  int shared_bytes() const { return stages * stage_bytes() + staging_bytes(); }
};

// Why no tiling can serve the contraction, even after repacking; nothing if some can.
std::optional<std::string> beyond_hopper(const Contraction& contraction, const Target& target);

// Whether sums move from the tensor cores' accumulator to F32 after every step along K.
bool promotes(const Contraction& contraction);

// The config, or why this tiling cannot serve. TMA must be able to load both operands.
std::variant<HopperConfig, std::string> configure(const Contraction& contraction, const Tiling& tiling,
                                                  const Target& target);

}  // namespace stiletto::gpu
