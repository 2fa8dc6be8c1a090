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
constexpr int most_inbox_bytes = 40 << 10;  // A larger one takes the stages' place, once all blocks are done with them.
constexpr int most_unrolled_instructions = 2800;  // Of an epilogue, for a whole tile.

bool is_fp8(DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; }

HopperConfig::Operand configure_operand(const Source& source, const Contraction& contraction, std::int64_t extent,
                                        int rows, int halves, int shares) {
  HopperConfig::Operand operand{
      .type = source.storage.type,
      .k_major = Lines(source.storage, contraction.batch_count, extent, contraction.k).along_rows,
      .rows = rows,
      .halves = halves,
      .shares = shares};
  if (source.scales) {
    const Scales& scales = *source.scales;
    const int half = rows / halves;
    const int granule = scales.block_rows >= max_extent ? half : static_cast<int>(std::gcd(scales.block_rows, half));
    operand.scale_granule = granule % 16 == 0 ? granule : 1;
    operand.scale_count = rows / operand.scale_granule;
    operand.scale_rows = std::min(scales.block_rows, std::int64_t{1} << 31);
    operand.steps_per_scale = std::min(divide_up(scales.block_depth, step_depth(operand.type)), max_extent);
  }
  return operand;
}

// The widest chunk that suits, or 0. Its lines should fill the 128-byte swizzle, but each chunk costs a fence, so very
// narrow ones go several at a time. A split tile's chunks are dealt out, and smaller ones keep more blocks busy.
int widest_chunk(const ChunkPlan& chunks, const Tiling& tiling, bool is_split) {
  const Fusion& fusion = *chunks.fusion;
  const int band = tiling.result_columns(), piece = std::min(tiling.piece_columns, band);
  const int divisor = chunks.swapped ? 0 : static_cast<int>(fusion.column_divisor % 256);
  int most = !is_split || piece > 128 ? 64 : piece > 64 ? 32 : 16;
  while (most > 16 && most * chunks.column_bytes > 192) most /= 2;
  const int widest = std::max(std::gcd(std::gcd(piece, divisor), most), fusion.column_multiple);
  if (band % widest != 0) return 0;
  const bool is_free = fusion.column_multiple == 16 && (chunks.swapped || fusion.column_divisor == 0);
  if (is_split || !is_free || widest > 16 || chunks.column_bytes > 2) return widest;
  return piece % 48 == 0 ? 48 : piece;
}

// The registers that a consumer needs for other things than sums and inputs: a rough count, on the safe side.
int working_registers(const Contraction& contraction, const ChunkPlan& chunks, const HopperConfig& config) {
  // Under batch invariance, whether any tiling can serve must not depend on M, as the use of TMA does.
  int registers = !chunks.effort.stores_by_lanes && !contraction.batch_invariant ? 22 : 30;
  if (config.b.scale_granule > 1) registers += 2 * config.b.scale_count;
  if (config.promotes && config.compact && !config.plain) registers += 14 * (config.tiling.slabs - 1);
  return registers + (config.promotes ? 3 * chunks.tensors : 0);
}

// A lane of each of an SM's four schedulers has 512 registers for all of its warps.
int register_limit(const Tiling& tiling) {
  if (tiling.trades_registers()) return consumer_registers;
  return std::min(248, 512 / divide_up(tiling.resident * tiling.threads() / 32, 4) / 8 * 8);
}

// Narrows the chunks until their inputs fit beside the sums, and says how many registers are left, which may be fewer
// than none.
int fit_chunks(HopperConfig& config, const Contraction& contraction, const ChunkPlan& chunks) {
  const Tiling& tiling = config.tiling;
  const int sums = tiling.slabs * tiling.columns() / 2;
  const int partial = config.promotes ? tiling.piece_columns / 2 : 0;
  const int room = register_limit(tiling) - working_registers(contraction, chunks, config) - sums - partial;
  // All of a plan's kernels must leave the partial results of reductions in the same places.
  const bool keeps_sums = config.role == Role::whole_tiles || chunks.fusion->reduces;
  const int freed = !keeps_sums ? partial + sums / 2 : config.plain ? partial : 0;

  // Vectors come from L1, so the compiler does no harm if it loads them in two goes.
  const int batches = config.promotes && chunks.effort.loaded_bytes == 0 ? 2 : 1;
  int& columns = config.output.chunk_columns;
  const auto left = [&] {
    return room + freed - chunks.loaded_registers(columns) / batches - chunks.waiting_registers(columns);
  };
  while (left() < 0 && columns > chunks.fusion->column_multiple) columns = columns % 32 == 0 ? columns / 2 : 16;
  return room < 0 ? room : left();
}

// A stage takes as many chunks as fit. The other team of a ping-pong would be held up by them.
int input_stages(const HopperConfig& config, const ChunkPlan& chunks) {
  const Tiling& tiling = config.tiling;
  if (chunks.ring_inputs.empty() || config.role != Role::whole_tiles || tiling.teams > 1 || getenv("X_NORING"))
    return 0;
  const int chunk_bytes = 64 * tiling.consumers * config.output.chunk_columns * chunks.ring_bytes;
  for (int count = (tiling.rows() + tiling.columns()) * int{step_bytes} / chunk_bytes; count > 0; --count)
    if (config.chunks() % count == 0) return config.chunks() / count;
  return 0;
}

// The direct loop's spare registers hold a tile's results, and at other times the next one's inputs.
void use_spare_registers(HopperConfig& config, const ChunkPlan& chunks, int left) {
  HopperConfig::Output& output = config.output;
  const int loaded = chunks.loaded_registers(output.chunk_columns);
  const int ringed = output.input_stages > 0 ? static_cast<int>(chunks.ring_inputs.size()) : 0;
  if (chunks.column_loads > ringed && chunks.fusion->is_uncut())
    output.early_chunks = std::min(config.chunks(), left / loaded + 1);
  if (getenv("X_EARLY")) output.early_chunks = std::min(output.early_chunks, atoi(getenv("X_EARLY")));
  if (output.words > 0) output.held_chunks = std::min(config.chunks(), (left + loaded) / output.words);
}

// Stages that the second consumer holds back are missing from the ring, which matters more if inputs need it too.
int lag_of(const HopperConfig& config) {
  if (getenv("X_LAG")) return atoi(getenv("X_LAG"));
  const bool loads = config.output.input_stages > 0 || config.effort.loaded_bytes > 0;
  if (config.tiling.consumers == 1 || config.sum_bytes() < 128 * 192 * 4 || loads) return 0;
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
  const int available = (target.shared_bytes + 1024) / tiling.resident - 1024 - config.inbox_bytes - 8;
  const int buffer_bytes = std::max(1, config.warps() * output.buffer_bytes);
  const int burst = config.role != Role::whole_tiles || tiling.teams > 1 ? 1
                    : config.promotes ? config.chunks() / output.groups
                                      : std::max(1, config.chunks() - output.held_chunks);
  const auto stages_beside = [&](int buffers) { return (available - buffers * buffer_bytes) / config.stage_bytes(); };
  config.stages = std::min(max_stages, std::max(stages_beside(burst), std::min(stages_beside(1), enough_stages)));
  output.buffers = std::min(config.chunks(), (available - config.stages * config.stage_bytes()) / buffer_bytes);
}

std::optional<std::string> misfit(const HopperConfig& config, const Target& target) {
  const Tiling& tiling = config.tiling;
  if (tiling.cluster_size() > target.sm_count)
    return fmt::format("a cluster of {} exceeds the limit of {} SMs", tiling.cluster_size(), target.sm_count);
  if (!config.b.k_major && std::gcd(tiling.piece_columns, tiling.result_columns()) % 64 != 0)
    return "an operand whose lines run across K needs a multiple of 64 columns";
  if (tiling.result_rows() / config.a.shares > 256 || tiling.result_columns() / config.b.shares > 256)
    return "a TMA box holds at most 256 rows";
  if (tiling.slabs % tiling.a_halves != 0) return "no lane would hold both halves of a gate";
  if (config.output.chunk_columns == 0) return "the epilogue's blocks or gates do not fit the tile's width";
  return std::nullopt;
}

std::variant<HopperConfig, std::string> configure_with(bool plain, const Contraction& contraction,
                                                       const ChunkPlan& chunks, const Tiling& tiling, Role role,
                                                       const Target& target) {
  // Unrolled, a long epilogue is slow to compile, or has so many of its loads moved forward that registers spill.
  const bool is_long = chunks.most_steps > 8 || chunks.column_loads > 0 || !chunks.fusion->is_uncut();
  HopperConfig config{
      .tiling = tiling,
      .role = role,
      .a = configure_operand(contraction.a, contraction, contraction.m, tiling.rows(), tiling.a_halves,
                             tiling.cluster_n),
      .b = configure_operand(contraction.b, contraction, contraction.n, tiling.columns(), tiling.b_halves,
                             tiling.cluster_m),
      .output = {.chunk_columns = widest_chunk(chunks, tiling, role != Role::whole_tiles && !chunks.fusion->reduces)},
      .effort = chunks.effort,
      .promotes = promotes(contraction),
      .compact = is_long || (promotes(contraction) && contraction.k <= step_depth(contraction.a.storage.type))};
  if (auto reason = misfit(config, target)) return *reason;

  HopperConfig::Output& output = config.output;
  const int pieces = tiling.slabs * tiling.pieces_across;
  const bool by_pieces = tiling.a_halves * tiling.b_halves == 1 && tiling.piece_columns % output.chunk_columns == 0;
  output.groups = by_pieces ? pieces : tiling.slabs / tiling.a_halves;
  config.plain = plain || (config.promotes && output.groups != pieces);
  const int left = fit_chunks(config, contraction, chunks), limit = register_limit(tiling);
  if (left < 0) return fmt::format("needs about {} registers a thread, and has {}", limit - left, limit);
  output.words = chunks.words(output.chunk_columns);
  output.buffer_bytes = chunks.buffer_bytes(output.chunk_columns);
  output.input_stages = input_stages(config, chunks);
  if (output.input_stages > 0)
    config.effort.loaded_bytes -= 1.0 * chunks.ring_bytes / tiling.a_halves / tiling.b_halves;
  const bool overlaps_stores = !config.promotes && role == Role::whole_tiles && tiling.teams == 1 && !config.plain;
  if (overlaps_stores) use_spare_registers(config, chunks, left);
  output.prefetches = output.early_chunks < config.chunks() &&
                      chunks.full_loads > (output.input_stages > 0 ? std::ssize(chunks.ring_inputs) : 0);

  divide_shared_memory(config, target);
  // With a bare epilogue and room for it, a promoting consumer sends a whole piece after one fence.
  if (config.promotes && role == Role::whole_tiles && chunks.fusion->arguments.size() <= 2 && !config.compact &&
      chunks.most_steps <= 3 && !chunks.fusion->reduces &&
      output.buffers * output.chunk_columns == tiling.piece_columns)
    output = {tiling.piece_columns, output.groups, chunks.words(tiling.piece_columns),
              chunks.buffer_bytes(tiling.piece_columns)};
  // A promoting consumer still holds a tile's last step and its inputs when it waits for the next tile's first.
  const int least = std::max(min_stages, config.promotes && !config.plain ? output.input_stages + 2 : 0);
  if (config.stages < least) return fmt::format("fewer than {} stages fit in shared memory", least);
  if (role == Role::slice_of_cluster && config.inbox_bytes == 0 &&
      inbox_size(config) > config.stages * (tiling.rows() + tiling.columns()) * int{step_bytes})
    return "a tile's sums do not fit where its stages were";
  if (overlaps_stores) config.lag = lag_of(config);
  return config;
}

}  // namespace

int HopperConfig::stage_bytes() const {
  return (a.rows + b.rows) * int{step_bytes} + round_up(4 * a.scale_count, 16) + round_up(4 * b.scale_count, 16) +
         2 * 8;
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

std::variant<HopperConfig, std::string> configure(const Contraction& contraction, const ChunkPlan& chunks,
                                                  const Tiling& tiling, Role role, const Target& target) {
  const bool plain = promotes(contraction)
                         ? !chunks.ring_inputs.empty()
                         : chunks.code_size * tiling.slabs * tiling.columns() / 2 > most_unrolled_instructions;
  auto config = configure_with(plain || getenv("X_PLAIN"), contraction, chunks, tiling, role, target);
  // A promoting loop that stops for its epilogue has more registers and stages to give it.
  if (std::holds_alternative<HopperConfig>(config) || !promotes(contraction) || chunks.tensors == 0) return config;
  return configure_with(true, contraction, chunks, tiling, role, target);
}

}  // namespace stiletto::gpu
