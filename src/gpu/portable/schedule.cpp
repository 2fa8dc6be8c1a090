#include "gpu/portable/schedule.h"

#include <algorithm>
#include <cmath>

namespace stiletto::gpu::portable {
namespace {

// What one SM does in a cycle. The H100's row is fitted to measured times, but for FP8; the others follow from
// published peak rates.
struct Rates {
  double megahertz;
  double memory_bytes;
  double f16, fp8, f32, f64;  // Multiply-adds. TF32 has half of F16's, and INT8 twice as many.
};

Rates rates_of(int compute_capability) {
  switch (compute_capability) {
    case 80: return {1410, 11, 1024, 0, 64, 64};
    case 90: return {1750, 13, 1600, 1000, 128, 155};
    case 100:
    case 103: return {1900, 24, 1024, 1024, 128, 64};
    default: return {2400, 3.5, 256, 512, 128, 2};
  }
}

double multiply_adds(const Rates& rates, Unit unit) {
  if (unit == Unit::f64) return rates.f64;
  if (unit == Unit::f32) return rates.f32;
  return unit == Unit::fp8 ? rates.fp8 : rates.f16 * 16 / bits_of(unit);
}

// What a typical call makes of the sizes that only the device knows, and of triangles.
struct Load {
  double entries, rows, depth;  // The latter two of one entry.
  double tiles;
};

Load typical_load(const Contraction& contraction, const Config& config) {
  Load load{static_cast<double>(contraction.batch_count), static_cast<double>(contraction.m),
            static_cast<double>(contraction.k), 0};
  if (const std::optional<GroupTable>& groups = contraction.groups) {
    if (groups->shares_rows()) load.entries = std::min(load.entries, load.rows), load.rows /= load.entries;
    if (!groups->divides_rows()) load.depth /= load.entries;
    if (groups->divides_rows() && groups->expected_rows > 0)
      load.rows = static_cast<double>(std::min(groups->expected_rows, contraction.m));
  }
  double down = std::ceil(load.rows / config.tiling.rows);
  if (contraction.groups && contraction.groups->kind == Grouping::row_labels)
    down = std::max(down, std::floor(load.rows / static_cast<double>(contraction.groups->multiple)));
  const double across = std::ceil(static_cast<double>(contraction.n) / config.tiling.columns);
  load.tiles = load.entries * (contraction.written ? (down * across + std::max(down, across)) / 2 : down * across);
  const auto is_triangular = [](const Source& source) { return source.form.structure == Structure::triangular; };
  if (is_triangular(contraction.a) || is_triangular(contraction.b)) load.depth /= 2;
  return load;
}

// How long one step of one block occupies its SM.
double step_cycles(const Recipe& recipe, const Config& config, const Rates& rates) {
  const Tiling& tiling = config.tiling;
  const double sums = tiling.rows * tiling.columns,
               tensor = sums * config.depth / multiply_adds(rates, recipe.unit) / (recipe.is_sparse() ? 2 : 1);
  // Each warp reads its own copy of the values that it needs.
  const double a_values = tiling.rows * tiling.warps_across * config.depth;
  const double b_values = tiling.columns * tiling.warps_down * config.depth;
  const double shared = ((a_values + b_values) * bits_of(recipe.unit) / 8 + config.stage_bytes) / 128;
  const double from_l2 = config.stage_bytes / 40.0;

  constexpr double lanes = 128, per_widened_value = 4, per_transposed_value = 8, per_unaligned_value = 80;
  double instructions = config.promotes ? 2 * sums * config.depth / config.segment_depth : 0;
  instructions += per_widened_value * ((recipe.a.widens ? a_values : 0) + (recipe.b.widens ? b_values : 0));
  instructions += per_unaligned_value * config.depth *
                  ((recipe.a.is_aligned ? 0 : tiling.rows) + (recipe.b.is_aligned ? 0 : tiling.columns));
  instructions += per_transposed_value * config.depth *
                  ((config.a.transposes ? tiling.rows : 0) + (config.b.transposes ? tiling.columns : 0));
  // The units overlap only in part.
  constexpr double barrier = 60;
  return std::max({tensor, shared, from_l2}) + 0.25 * std::min(tensor, shared) + instructions / lanes + barrier;
}

}  // namespace

std::int64_t count_tiles(const Contraction& contraction, const Config& config) {
  const std::int64_t m = contraction.m, rows = config.tiling.rows;
  std::int64_t down = contraction.batch_count * divide_up(m, rows);
  if (const std::optional<GroupTable>& groups = contraction.groups; groups && groups->kind == Grouping::row_ends)
    down = std::min(m / rows + contraction.batch_count, m);
  else if (groups && groups->kind == Grouping::row_labels)
    down = divide_up(m, groups->multiple) * divide_up(std::min(groups->multiple, m), rows);
  return down * divide_up(contraction.n * config.result_columns / config.tiling.columns, config.result_columns);
}

std::vector<int> slices_to_try(const Contraction& contraction, const Config& config, const Target& target,
                               const PlanOptions& options) {
  const bool allowed = (options.split_k == SplitK::automatic || options.split_k == SplitK::parallel) &&
                       !contraction.batch_invariant && contraction.k > 0;
  const bool forced = must_split(options) && contraction.k > 0;
  if (!allowed) return forced ? std::vector<int>() : std::vector{1};
  if (options.split_k_slices > 0) return {options.split_k_slices};

  constexpr int least_steps = 4;
  const Load load = typical_load(contraction, config);
  std::vector<int> counts = {forced ? 2 : 1};
  for (const int slices : {2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256})
    if (slices > counts.front() && load.tiles * slices <= target.sm_count * config.tiling.resident &&
        load.depth >= slices * least_steps * config.depth)
      counts.push_back(slices);
  return counts;
}

double predict_microseconds(const Recipe& recipe, const Config& config, int slices, const Target& target) {
  const Contraction& contraction = recipe.preparation.contraction();
  const Rates rates = rates_of(target.compute_capability);
  const Load load = typical_load(contraction, config);
  const double steps = std::ceil(load.depth / config.depth / slices);
  const double blocks = std::ceil(load.tiles * slices / target.sm_count);  // On the busiest SM.
  const double waves = std::ceil(blocks / config.tiling.resident);

  constexpr double launch = 2, latency = 1000, sums_per_cycle = 6;
  const double sums = std::min<double>(load.rows, config.tiling.rows) * config.tiling.columns;
  const double step = step_cycles(recipe, config, rates);
  // A warp that has its scheduler to itself leaves many cycles unused.
  const double alone = config.tiling.threads() > 128 ? step : 1.5 * step;
  const double least = waves * std::max(alone, latency / (config.stages - 1));
  const double busy = std::max(blocks * step, least) * steps;
  const auto bits = [](const Source& source) {
    return stiletto::bits_of(source.storage.type) * (source.positions ? 0.6 : 1);
  };
  const double operand_bytes =
      load.entries * load.depth / 8 *
      (load.rows * bits(contraction.a) + static_cast<double>(contraction.n) * bits(contraction.b));
  const double memory = operand_bytes / rates.memory_bytes / target.sm_count;
  double cycles = std::max(busy, memory) + 0.1 * std::min(busy, memory) + waves * (2 * latency + sums / sums_per_cycle);
  if (slices > 1) cycles += (2 + slices / 4.0) * latency + blocks * sums * config.sum_bytes / rates.memory_bytes;
  return (slices > 1 ? 1.5 : 1) * launch + cycles / rates.megahertz;
}

}  // namespace stiletto::gpu::portable
