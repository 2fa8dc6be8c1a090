#include "gpu/hopper_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "gpu/tma.h"

namespace stiletto::gpu {
namespace {

// TMA's coordinates are 32-bit and signed, and a cluster's patch may overhang the matrix.
constexpr std::int64_t max_extent = (std::int64_t{1} << 31) - 1024;
constexpr int min_stages = 3, enough_stages = 4, max_stages = 16;

bool is_fp8(DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; }

HopperConfig::Operand configure_operand(const Source& source, const Contraction& contraction, std::int64_t extent,
                                        int rows, int shares) {
  HopperConfig::Operand operand{
      .type = source.storage.type,
      .k_major = Lines(source.storage, contraction.batch_count, extent, contraction.k).along_rows,
      .rows = rows,
      .shares = shares};
  if (source.scales) {
    const Scales& scales = *source.scales;
    const int granule = scales.block_rows >= max_extent ? rows : static_cast<int>(std::gcd(scales.block_rows, rows));
    operand.scale_granule = granule % 16 == 0 ? granule : 1;
    operand.scale_count = rows / operand.scale_granule;
    const Storage& storage = scales.storage;
    if (operand.scale_count > 32 && scales.block_rows == 1 && storage.row_stride == 1 && storage.alignment == 16 &&
        extent % 4 == 0 && storage.column_stride % 4 == 0 && storage.batch_stride % 4 == 0)
      operand.scales_per_copy = 4;
    operand.scale_rows = std::min(scales.block_rows, std::int64_t{1} << 31);
    operand.steps_per_scale = std::min(divide_up(scales.block_depth, step_depth(operand.type)), max_extent);
  }
  return operand;
}

// A box is as wide as the piece and the 128-byte swizzle allow, and a chunk is one box. Each chunk costs a fence, so
// very narrow boxes go several at a time. A split tile's chunks are dealt out, and smaller ones keep more blocks busy.
HopperConfig::Output configure_output(const Contraction& contraction, int piece_columns, Role role) {
  const Lines lines(contraction.outputs.front(), contraction.batch_count, contraction.m, contraction.n);
  const int most = role == Role::whole_tiles || piece_columns > 128 ? 64 : piece_columns > 64 ? 32 : 16;
  const int widest = std::gcd(piece_columns, std::min(most, 128 / lines.element_bytes));
  const bool is_narrow = role == Role::whole_tiles && widest * lines.element_bytes < 64;
  const int chunk_columns = !is_narrow ? widest : piece_columns % 48 == 0 ? 48 : piece_columns;
  return {.type = contraction.outputs.front().type,
          .row_major = lines.along_rows,
          .by_tma = lines.tma_can_store(),
          .chunk_columns = chunk_columns,
          .box_columns = lines.along_rows ? widest : chunk_columns};
}

// Unrolled, such a graph is slow to compile, or has so many of its loads moved forward that registers spill.
bool is_long(const epilogue::Graph& graph) {
  return graph.nodes.size() > 8 || std::ranges::count(graph.inputs, InputShape::per_column, &EpilogueInput::shape) > 0;
}

// The registers that a consumer needs for other things than sums: a rough count, on the safe side.
int working_registers(const Contraction& contraction, const HopperConfig& config) {
  // Under batch invariance, whether any tiling can serve must not depend on M, as the use of TMA does.
  int registers = config.output.by_tma && !contraction.batch_invariant ? 22 : 30;
  if (config.b.scale_granule > 1) registers += 2 * config.b.scale_count;
  if (config.role != Role::whole_tiles) return registers;
  if (config.promotes && config.compact) registers += 14 * (config.tiling.slabs - 1);
  for (const EpilogueInput& input : contraction.epilogue.inputs) {
    if (input.shape == InputShape::full) registers += 16;
    if (input.shape != InputShape::value && config.promotes) registers += 3;
  }
  return registers;
}

// A lane of each of an SM's four schedulers has 512 registers for all of its warps.
int register_limit(const Tiling& tiling) {
  if (tiling.trades_registers()) return consumer_registers;
  return std::min(248, 512 / divide_up(tiling.resident * tiling.threads() / 32, 4) / 8 * 8);
}

// Stages come first while they are few, and then room to stage all that is written at one time.
void divide_shared_memory(HopperConfig& config, const Target& target) {
  const Tiling& tiling = config.tiling;
  const int available = (target.shared_bytes + 1024) / tiling.resident - 1024;  // The driver keeps 1 KiB of each block.
  const int buffer_bytes = 4 * tiling.consumers * tiling.teams * config.chunk_bytes();
  const int burst = config.role != Role::whole_tiles || tiling.teams > 1 ? 1
                    : config.promotes ? tiling.piece_columns / config.output.chunk_columns
                                      : std::max(1, config.chunks() - config.output.held_chunks);
  const auto stages_beside = [&](int buffers) { return (available - buffers * buffer_bytes) / config.stage_bytes(); };
  config.stages = std::min(max_stages, std::max(stages_beside(burst), std::min(stages_beside(1), enough_stages)));
  config.output.buffers = std::min(config.chunks(), (available - config.stages * config.stage_bytes()) / buffer_bytes);
}

}  // namespace

int HopperConfig::stage_bytes() const {
  return (a.rows + b.rows) * 128 + round_up(4 * a.scale_count, 16) + round_up(4 * b.scale_count, 16) + 2 * 8;
}

std::optional<std::string> beyond_hopper(const Contraction& contraction, const Target& target) {
  const DataType a = contraction.a.storage.type, b = contraction.b.storage.type;
  if (target.compute_capability != 90)
    return fmt::format("needs compute capability 90, and this card has {}", target.compute_capability);
  if (!(is_fp8(a) && is_fp8(b)) && (a != b || bits_of(a) != 16))
    return fmt::format("wgmma cannot multiply {} by {}", name_of(a), name_of(b));
  for (const std::int64_t extent : {contraction.batch_count, contraction.m, contraction.n, contraction.k})
    if (extent == 0 || extent > max_extent) return fmt::format("TMA cannot address an axis of length {}", extent);
  const std::int64_t tiles = divide_up(contraction.m, 16) * divide_up(contraction.n, 16);
  const std::int64_t repacked_tiles =
      divide_up(std::max(contraction.m, contraction.n), 32) * divide_up(contraction.k, 32);
  if (std::max(tiles, repacked_tiles) > max_extent / contraction.batch_count)
    return "a matrix has too many tiles to count in 31 bits";
  const int depth = step_depth(a);
  for (const Source* source : {&contraction.a, &contraction.b})
    if (source->scales && source->scales->block_depth < contraction.k && source->scales->block_depth % depth != 0)
      return fmt::format("scales change every {} values of K, which is no multiple of a step's {}",
                         source->scales->block_depth, depth);
  return std::nullopt;
}

bool promotes(const Contraction& contraction) {
  return contraction.a.scales || contraction.b.scales ||
         (is_fp8(contraction.a.storage.type) && !contraction.fast_accumulation);
}

std::variant<HopperConfig, std::string> configure(const Contraction& contraction, const Tiling& tiling, Role role,
                                                  const Target& target) {
  HopperConfig config{
      .tiling = tiling,
      .role = role,
      .a = configure_operand(contraction.a, contraction, contraction.m, tiling.rows(), tiling.cluster_n),
      .b = configure_operand(contraction.b, contraction, contraction.n, tiling.columns(), tiling.cluster_m),
      .output = configure_output(contraction, tiling.piece_columns, role),
      .promotes = promotes(contraction),
      .looks_ahead = tiling.trades_registers(),
      .compact = is_long(contraction.epilogue) ||
                 (promotes(contraction) && contraction.k <= step_depth(contraction.a.storage.type))};

  if (tiling.cluster_size() > target.sm_count)
    return fmt::format("a cluster of {} exceeds the limit of {} SMs", tiling.cluster_size(), target.sm_count);
  if (!config.b.k_major && tiling.piece_columns % 64 != 0)
    return "an operand whose lines run across K needs a multiple of 64 columns";
  if (tiling.rows() / config.a.shares > 256 || tiling.columns() / config.b.shares > 256)
    return "a TMA box holds at most 256 rows";

  const int sums = tiling.slabs * tiling.columns() / 2;
  const int needed = sums + (config.promotes ? tiling.piece_columns / 2 : 0) + working_registers(contraction, config);
  if (needed > register_limit(tiling))
    return fmt::format("needs about {} registers a thread, and has {}", needed, register_limit(tiling));
  if (!config.promotes && role == Role::whole_tiles && tiling.teams == 1)
    config.output.held_chunks =
        std::min(config.chunks(), (register_limit(tiling) - needed) / (config.chunk_bytes() / 128));

  divide_shared_memory(config, target);
  // With a short epilogue and room for it, a promoting consumer sends a whole piece after one fence.
  if (config.promotes && role == Role::whole_tiles && contraction.epilogue.nodes.size() <= 3 && !config.compact &&
      config.output.buffers * config.output.chunk_columns == tiling.piece_columns)
    config.output.chunk_columns = tiling.piece_columns, config.output.buffers = 1;
  if (config.stages < min_stages) return fmt::format("fewer than {} stages fit in shared memory", min_stages);
  if (role == Role::slice_of_cluster && config.sum_bytes() > config.stages * (tiling.rows() + tiling.columns()) * 128)
    return "a tile's sums do not fit where its stages were";
  return config;
}

}  // namespace stiletto::gpu
