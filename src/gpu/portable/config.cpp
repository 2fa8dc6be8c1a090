#include "gpu/portable/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "gpu/kernels/portable/arguments.cuh"

namespace stiletto::gpu::portable {
namespace {

constexpr int least_stages = 3;
constexpr int reserved_bytes = 1024;  // Of an SM's shared memory, by each block. The largest block takes all the rest.

bool must_promote(const Contraction& contraction, Unit unit) {
  if (blocks_of(contraction.a) != nullptr || blocks_of(contraction.b) != nullptr) return true;
  return unit == Unit::fp8 ? !contraction.fast_accumulation
                           : unit == Unit::tf32 && contraction.math == Math::three_tf32;
}

// A step is 128 bytes of the values that are multiplied. Few rows wait for memory, which wants longer lines than narrow
// or sparse weights would then have; but promotions would move with the step, and with them the bits of the result.
int depth_for(const Recipe& recipe, const Tiling& tiling) {
  const bool has_few_rows = tiling.rows <= 32;
  if (recipe.unit == Unit::f32) {
    // On the H100 the largest tiles gained 4 % from the shorter step if they transpose, and lost 3 % if they do not.
    const bool is_short = tiling.sums_per_thread() > 64 && (recipe.a.k_major || recipe.b.k_major);
    return has_few_rows ? 32 : is_short ? 8 : 16;
  }
  const Contraction& contraction = recipe.preparation.contraction();
  const bool is_long = has_few_rows && (recipe.b.widens || contraction.b.positions) && !contraction.batch_invariant;
  return (is_long ? 8 : 4) * slice_depth(recipe.unit);
}

// Takes the panel's room at the end of the stage.
Panel add_panel(Config& config, const Source& source, const Reading& reading, Unit unit, int rows) {
  const int bits = stiletto::bits_of(reading.panel_type);
  Panel panel{.rows = rows, .transposes = unit == Unit::f32 && reading.k_major, .first_byte = config.stage_bytes};
  const bool along_k = reading.k_major && !panel.transposes;
  const int depth = config.depth / (source.positions ? 2 : 1);
  panel.pitch = (along_k ? depth : rows) * bits / 8 + (panel.transposes ? 16 : 0);
  // A warp reads 16 bytes of each of eight lines at once, or else 32 bytes of each of four.
  if (unit != Unit::f32) panel.swizzle = bits == 64 || (bits == 32 && !along_k) ? 32 : 16;
  config.stage_bytes += round_up((along_k ? rows : depth) * panel.pitch, 128);

  const int block_bytes = round_up(config.depth / config.segment_depth * rows * 4, 128);
  panel.scales_byte = config.stage_bytes;
  if (source.scales) config.stage_bytes += block_bytes;
  panel.zero_points_byte = config.stage_bytes;
  if (source.zero_points) config.stage_bytes += block_bytes;
  panel.positions_byte = config.stage_bytes;
  if (source.positions) config.stage_bytes += round_up(config.depth / depth_of_positions(source) * rows * 4, 128);
  return panel;
}

// Deeper rings gain nothing once so many bytes are under way.
int stages_for(const Config& config, int room) {
  constexpr int enough_bytes = 64 << 10, most_stages = 6;
  return std::min(room / config.stage_bytes, std::clamp(1 + enough_bytes / config.stage_bytes, 4, most_stages));
}

}  // namespace

std::span<const Tiling> tilings() {
  static constexpr Tiling all[] = {{128, 256, 2, 4, 1}, {128, 128, 2, 2, 2}, {128, 128, 2, 4, 1}, {64, 128, 1, 4, 2},
                                   {64, 64, 2, 2, 2},   {32, 128, 1, 4, 2},  {16, 128, 1, 4, 2},  {16, 64, 1, 4, 4}};
  return all;
}

int Config::bytes_for_sums(int rows) const { return work_bytes + rows * (tiling.columns + sum_padding) * sum_bytes; }

int Config::shared_bytes() const { return std::max(work_bytes + stages * stage_bytes, bytes_for_sums(tiling.rows)); }

std::variant<Config, std::string> configure(const Recipe& recipe, const Fusion& fusion, const Tiling& tiling,
                                            const Target& target) {
  const Contraction& contraction = recipe.preparation.contraction();
  Config config{.tiling = tiling,
                .depth = depth_for(recipe, tiling),
                .promotes = must_promote(contraction, recipe.unit),
                .sum_bytes = recipe.unit == Unit::f64 ? 8 : 4,
                .result_columns = tiling.columns / (fusion.is_gated ? 2 : 1)};
  // From Blackwell on, each product of bits becomes a long sequence of instructions.
  const int registers_for_sums = recipe.unit == Unit::bits && target.compute_capability >= 100 ? 32 : 128;
  const bool maps = recipe.a.loader != Loader::panel || recipe.b.loader != Loader::panel;
  const bool needs_more =
      config.promotes || recipe.unit == Unit::f64 || recipe.is_sparse() || (maps && recipe.unit != Unit::f32);
  if (tiling.sums_per_thread() * (needs_more ? 2 : 1) > registers_for_sums) return "its sums do not fit the registers";
  if (recipe.unit == Unit::f32 && tiling.sums_per_thread() < 16) return "FMA would spend its time on loads";

  const bool takes_32 = fusion.column_multiple == 16 && fusion.column_divisor % 32 == 0;
  config.chunk_columns = takes_32 ? 32 : fusion.column_multiple;
  if (config.result_columns % config.chunk_columns != 0) return "the epilogue needs wider chunks than the tile has";
  if (fusion.is_gated && contraction.n >= std::int64_t{1} << 31) return "a gate's rows are numbered in 32 bits";
  if (fusion.is_gated && recipe.b.loader == Loader::window && !recipe.b.k_major && fusion.columns % 8 != 0)
    return "the second half would start inside a piece";

  config.segment_depth = std::min(config.depth, recipe.unit == Unit::fp8 ? 128 : config.depth);
  for (const Scales* blocks : {blocks_of(contraction.a), blocks_of(contraction.b)})
    if (blocks != nullptr && blocks->block_depth < contraction.k)
      config.segment_depth = static_cast<int>(std::gcd(config.segment_depth, blocks->block_depth));
  config.a = add_panel(config, contraction.a, recipe.a, recipe.unit, tiling.rows);
  config.b = add_panel(config, contraction.b, recipe.b, recipe.unit, tiling.columns);

  for (int& resident = config.tiling.resident; resident > 0; --resident) {
    const int room = (target.shared_bytes + reserved_bytes) / resident - reserved_bytes;
    config.stages = std::max(stages_for(config, room - work_bytes), least_stages);
    if (config.shared_bytes() <= room) return config;
  }
  return fmt::format("it needs {} bytes of shared memory, and the card has {}", config.shared_bytes(),
                     target.shared_bytes);
}

}  // namespace stiletto::gpu::portable
