#include "gpu/hopper/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "gpu/hopper/feeding.h"
#include "gpu/hopper/output.h"
#include "gpu/hopper/windows.h"
#include "gpu/tma.h"

namespace stiletto::gpu {
namespace {

// TMA's coordinates are 32-bit and signed, and a cluster's patch may overhang the matrix.
constexpr std::int64_t max_extent = (std::int64_t{1} << 31) - 1024;
constexpr int min_stages = 3, enough_stages = 4, max_stages = 16;
constexpr int most_inbox_bytes = 40 << 10;  // A larger one takes the stages' place, once all blocks are done with them.

// `scales` are those that the scales' warp brings.
void add_scales(HopperConfig::Operand& operand, const Scales& scales, const Contraction& contraction, int depth) {
  const int half = operand.rows / operand.halves;
  const int granule = scales.block_rows >= max_extent && !operand.is_gathered ? half
                      : operand.starts_anywhere ? 1
                                                : static_cast<int>(std::gcd(scales.block_rows, half));
  operand.scale_granule = granule % 16 == 0 ? granule : 1;
  operand.scale_count = operand.rows / operand.scale_granule;
  operand.scale_rows = std::min(scales.block_rows, std::int64_t{1} << 31);
  operand.steps_per_scale = std::min(divide_up(depth_of(scales, contraction), depth), max_extent);
}

std::optional<std::string> configure_operands(HopperConfig& config, const Contraction& contraction, bool swapped) {
  const Tiling& tiling = config.tiling;
  config.a = {.rows = tiling.rows(), .halves = tiling.a_halves, .shares = tiling.cluster_n};
  config.b = {.rows = tiling.columns(), .halves = tiling.b_halves, .shares = tiling.cluster_m, .boxes = tiling.boxes};
  (swapped ? config.b : config.a).starts_anywhere = contraction.groups && contraction.groups->shares_rows();
  (swapped ? config.b : config.a).is_gathered = contraction.gather.has_value();
  const int depth = tiling.step_depth(contraction.b.storage.type);
  for (const bool is_a : {true, false}) {
    const Source& source = is_a ? contraction.a : contraction.b;
    HopperConfig::Operand& operand = is_a ? config.a : config.b;
    operand.type = source.storage.type;
    operand.k_major = lines_of(source, contraction, is_a ? contraction.m : contraction.n).along_rows;
    operand.has_window = has_ragged_steps(contraction);
    if (const Windows* windows = windows_of(contraction)) {
      operand.spatial_axes = source.windows ? spatial_axes(*windows) : 0;
      operand.is_filter = !source.windows && !windows->pixels_run_along_k;
      if (source.windows && operand.shares > 1) return "the blocks of a cluster do not share windows";
    }
    // The halves of a gate have their zeros in different steps.
    if (source.form.structure == Structure::triangular && operand.halves == 1) {
      operand.triangle = source.form.triangle == Triangle::lower ? 1 : -1;
      operand.row_shift = source.row_shift, operand.depth_shift = source.depth_shift;
    }
    if (!source.scales || (is_a && config.reading.feed == Feed::decoded && source.scales->block_rows == 1)) continue;
    if (const std::int64_t block = depth_of(*source.scales, contraction); block != Block::whole && block % depth != 0)
      return fmt::format("scales change every {} values of K, which is no multiple of a step's {}", block, depth);
    add_scales(operand, *source.scales, contraction, depth);
  }
  return config.is_fed() ? fit_feeding(config, contraction) : std::nullopt;
}

// The stages that a lagging consumer holds back are missing from the ring, which costs more than it gains if full
// inputs wait too. A small tile has too little epilogue to hide.
int lag_of(const HopperConfig& config, const ChunkPlan& chunks) {
  if (!config.holds_results() || config.tiling.consumers != 2) return 0;
  if (config.sum_bytes() < 128 * 192 * 4 || chunks.full_loads > 0) return 0;
  return config.stages < enough_stages ? 1 : 2;
}

// Each block of a cluster that splits K may be sent up to seven items more than its even share.
int inbox_size(const HopperConfig& config) {
  return config.sum_bytes() + 7 * config.sum_bytes() / (config.warps() * config.chunks());
}

// Stages come first while they are few, and then room to stage all that is written at one time.
void divide_shared_memory(HopperConfig& config, const Target& target) {
  const Tiling& tiling = config.tiling;
  HopperConfig::Output& output = config.output;
  if (config.role == Role::slice_of_cluster && tiling.resident == 1 && inbox_size(config) <= most_inbox_bytes)
    config.inbox_bytes = inbox_size(config);
  // The driver keeps 1 KiB of each block.
  const int available = (target.shared_bytes + 1024) / tiling.resident - 1024 - config.fixed_bytes();
  const int buffer_bytes = std::max(1, config.warps() * output.buffer_bytes);
  const int burst = config.role != Role::whole_tiles || tiling.teams > 1 || config.is_fed() ? 1
                    : config.promotes() ? config.chunks() / output.groups
                                        : std::max(1, config.chunks() - output.held_chunks);
  const auto stages_beside = [&](int buffers) { return (available - buffers * buffer_bytes) / config.stage_bytes(); };
  config.stages = std::min(max_stages, std::max(stages_beside(burst), std::min(stages_beside(1), enough_stages)));
  config.stages -= config.stages % tiling.shifts;
  output.buffers = std::min(config.chunks(), (available - config.stages * config.stage_bytes()) / buffer_bytes);
}

std::optional<std::string> misfit(const HopperConfig& config, const Target& target) {
  const Tiling& tiling = config.tiling;
  if (tiling.cluster_size() > target.sm_count)
    return fmt::format("a cluster of {} exceeds the limit of {} SMs", tiling.cluster_size(), target.sm_count);
  if (!config.b.k_major && std::gcd(tiling.piece_columns, tiling.result_columns()) % 64 != 0)
    return "an operand whose lines run across K needs a multiple of 64 columns";
  if (config.multiplies_integers() && tiling.piece_columns % 16 != 0)
    return "wgmma has integer widths only in sixteens";
  for (const HopperConfig::Operand& operand : {config.a, config.b})
    if (operand.is_gathered && (operand.shares > 1 || tiling.consumers > 2 || operand.rows % 16 != 0 ||
                                operand.rows > 8 * config.gathering_warps() * int{most_gathered_rows}))
      return "the spare warps cannot gather this tile";
  if (tiling.result_rows() / config.a.shares > 256 || tiling.result_columns() / config.b.shares > 256)
    return "a TMA box holds at most 256 rows";
  return std::nullopt;
}

// With a bare epilogue and room for it, a promoting consumer sends a whole piece after one fence.
void join_chunks(HopperConfig& config, const ChunkPlan& chunks) {
  HopperConfig::Output& output = config.output;
  const int piece = config.tiling.piece_columns;
  const bool is_bare = chunks.fusion->arguments.size() <= 2 && chunks.most_steps <= 3;
  if (config.promotes() && config.role == Role::whole_tiles && is_bare && !config.plain &&
      output.buffers * output.chunk_columns == piece)
    output = {piece, output.groups, chunks.words(piece), chunks.buffer_bytes(piece)};
}

}  // namespace

Search search_for(const Contraction& contraction) {
  if (contraction.groups) return Search::groups;
  const bool has_zeros =
      contraction.a.form.structure == Structure::triangular || contraction.b.form.structure == Structure::triangular;
  return contraction.written || has_zeros ? Search::triangle : Search::none;
}

// A lane of each of an SM's four schedulers has 512 registers for all of its warps.
int HopperConfig::register_limit() const {
  if (tiling.trades_registers()) return tiling.consumer_registers();
  return std::min(248, 512 / divide_up(tiling.resident * threads() / 32, 4) / 8 * 8);
}

int HopperConfig::sidecar_bytes() const {
  int bytes = 0;
  for (const Sidecar& sidecar : sidecars) bytes += sidecar.bytes(a.halves);
  return bytes;
}

int HopperConfig::stage_bytes() const {
  return a.bytes() + b.bytes() + sidecar_bytes() + round_up(4 * a.scale_count, 16) + round_up(4 * b.scale_count, 16) +
         2 * 8;
}

std::optional<std::string> beyond_hopper(const Contraction& contraction, const Target& target) {
  if (target.compute_capability != 90)
    return fmt::format("needs compute capability 90, and this card has {}", target.compute_capability);
  for (const std::int64_t extent : {contraction.batch_count, contraction.m, contraction.n, contraction.k})
    if (extent == 0 || extent > max_extent) return fmt::format("TMA cannot address an axis of length {}", extent);
  const std::int64_t entries = contraction.batch_count, down = divide_up(contraction.m, 16);
  const std::optional<GroupTable>& groups = contraction.groups;
  const std::int64_t rows_of_tiles =
      !groups || !groups->shares_rows()
          ? down * entries
          : down + (groups->kind == Grouping::row_labels ? divide_up(contraction.m, groups->multiple) : entries);
  if (rows_of_tiles > max_extent / divide_up(contraction.n, 16))
    return "a matrix has too many tiles to count in 31 bits";
  return std::nullopt;
}

std::variant<HopperConfig, std::string> configure(const Contraction& contraction, const Reading& reading,
                                                  const ChunkPlan& chunks, const Tiling& tiling, Role role,
                                                  const Target& target) {
  HopperConfig config{.tiling = tiling, .role = role, .reading = reading, .search = search_for(contraction)};
  if (contraction.groups) config.grouping = contraction.groups->kind;
  if (auto reason = configure_operands(config, contraction, chunks.swapped)) return *reason;
  if (auto reason = misfit(config, target)) return *reason;
  if (auto reason = fit_epilogue(config, contraction, chunks)) return *reason;

  divide_shared_memory(config, target);
  // Each shift holds a stage or two, and those of a resident block must also bridge the gap between two kernels.
  const int least = tiling.shifts == 1 ? min_stages : tiling.resident * enough_stages;
  if (config.stages < least) return fmt::format("fewer than {} stages fit in shared memory", least);
  if (role == Role::slice_of_cluster && config.inbox_bytes == 0 &&
      inbox_size(config) > config.stages * (config.a.bytes() + config.b.bytes()))
    return "a tile's sums do not fit where its stages were";
  join_chunks(config, chunks);
  config.lag = lag_of(config, chunks);
  return config;
}

}  // namespace stiletto::gpu
