#include "gpu/hopper_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "gpu/tma.h"

namespace stiletto::gpu {
namespace {

// TMA's coordinates are 32-bit and signed, and a cluster's patch may overhang the matrix.
constexpr std::int64_t max_extent = (std::int64_t{1} << 31) - 1024;
constexpr int min_stages = 3, enough_stages = 4, max_stages = 12;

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
    operand.scale_granule = granule % 8 == 0 ? granule : 1;
    operand.scale_count = rows / operand.scale_granule;
    operand.scale_rows = std::min(scales.block_rows, std::int64_t{1} << 31);
    operand.steps_per_scale = std::min(divide_up(scales.block_depth, step_depth(operand.type)), max_extent);
  }
  return operand;
}

// Boxes are as wide as the piece and the 128-byte swizzle allow, and a chunk is one box unless that is very narrow.
HopperConfig::Output configure_output(const Contraction& contraction, int piece_columns) {
  const Lines lines(contraction.outputs.front(), contraction.batch_count, contraction.m, contraction.n);
  const int widest = std::gcd(piece_columns, 128 / lines.element_bytes);
  const int chunk_columns = widest * lines.element_bytes < 64 ? piece_columns : widest;
  return {.type = contraction.outputs.front().type,
          .row_major = lines.along_rows,
          .by_tma = lines.tma_can_store(),
          .chunk_columns = chunk_columns,
          .box_columns = lines.along_rows ? widest : chunk_columns};
}

// The registers that a consumer needs for other things than sums: a rough count, on the safe side.
int working_registers(const Contraction& contraction, const HopperConfig& config) {
  int registers = config.output.by_tma ? 22 : 30;
  if (!config.promotes) return registers;
  // A promoting consumer runs the epilogue while all its sums are alive.
  for (const EpilogueInput& input : contraction.epilogue.inputs)
    registers += input.shape == InputShape::full ? 10 : input.shape == InputShape::value ? 0 : 3;
  return registers;
}

// Stages come first while they are few, and then room to stage all that is written at one time.
void divide_shared_memory(HopperConfig& config, int available) {
  const Tiling& tiling = config.tiling;
  const int buffer_bytes = 4 * tiling.consumers * config.chunk_bytes();
  const int chunks_per_piece = tiling.piece_columns / config.output.chunk_columns;
  const int chunks = tiling.slabs * tiling.pieces_across * chunks_per_piece;
  const int burst = config.promotes ? chunks_per_piece : std::max(1, chunks - config.output.held_chunks);
  const auto stages_beside = [&](int buffers) { return (available - buffers * buffer_bytes) / config.stage_bytes(); };
  config.stages = std::min(max_stages, std::max(stages_beside(burst), std::min(stages_beside(1), enough_stages)));
  config.output.buffers = std::min(chunks, (available - config.stages * config.stage_bytes()) / buffer_bytes);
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
  if (contraction.batch_count * divide_up(contraction.m, 16) * divide_up(contraction.n, 16) > max_extent)
    return "the result has too many tiles to count in 31 bits";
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

std::variant<HopperConfig, std::string> configure(const Contraction& contraction, const Tiling& tiling,
                                                  const Target& target) {
  HopperConfig config{
      .tiling = tiling,
      .a = configure_operand(contraction.a, contraction, contraction.m, tiling.rows(), tiling.cluster_n),
      .b = configure_operand(contraction.b, contraction, contraction.n, tiling.columns(), tiling.cluster_m),
      .output = configure_output(contraction, tiling.piece_columns),
      .promotes = promotes(contraction),
      .rolls_epilogue = contraction.epilogue.nodes.size() > 8,
      .unroll = 1,
      // A block has 64 Ki registers, and a thread at most 255.
      .producer_registers = tiling.consumers == 3 ? 32 : 40,
      .consumer_registers = tiling.consumers == 3 ? 160 : 232};

  if (tiling.cluster_size() > target.sm_count)
    return fmt::format("a cluster of {} exceeds the limit of {} SMs", tiling.cluster_size(), target.sm_count);
  if (!config.b.k_major && tiling.piece_columns % 64 != 0)
    return "an operand whose lines run across K needs a multiple of 64 columns";
  if (tiling.rows() / config.a.shares > 256 || tiling.columns() / config.b.shares > 256)
    return "a TMA box holds at most 256 rows";

  const int sums = tiling.slabs * tiling.columns() / 2;
  const int needed = sums + (config.promotes ? tiling.piece_columns / 2 : 0) + working_registers(contraction, config);
  if (needed > config.consumer_registers)
    return fmt::format("needs about {} registers a thread, and has {}", needed, config.consumer_registers);
  if (!config.promotes) {
    const int chunks = 2 * sums / config.output.chunk_columns;
    config.output.held_chunks = std::min(chunks, (config.consumer_registers - needed) / (config.chunk_bytes() / 128));
  }

  divide_shared_memory(config, target.shared_bytes);
  if (config.stages < min_stages) return fmt::format("fewer than {} stages fit in shared memory", min_stages);
  return config;
}

}  // namespace stiletto::gpu
