#include "gpu/hopper/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace stiletto::gpu {
namespace {

constexpr int most_unrolled_instructions =
    2800;  // Of an epilogue, for a whole tile. More take over a second to compile.

// Whether some results may be computed and stored twice, and a chunk may start at any multiple of 8 columns. That
// rules out whatever is summed, and C, which may be D.
bool may_overlap(const ChunkPlan& chunks) {
  const Fusion& fusion = *chunks.fusion;
  const auto is_wide = [&](const Sink& sink) {
    return sink.kind == Sink::Kind::staged && bits_of(fusion.argument(sink).stored.storage.type) >= 16;
  };
  return fusion.is_uncut() && fusion.can_swap && !fusion.pass.written && !fusion.is_gated &&
         chunks.effort.loaded_bytes == 0 &&
         std::ranges::none_of(fusion.sections.front().steps, [](const Step& step) { return step.view.period != 0; }) &&
         std::ranges::all_of(fusion.sections.front().sinks, is_wide) && chunks.column_bytes <= 4;
}

// The widest chunk that suits, or 0. Its lines should fill the 128-byte swizzle, but each chunk costs a fence, so very
// narrow ones go several at a time. A split tile's chunks are dealt out, and smaller ones keep more blocks busy.
int widest_chunk(const ChunkPlan& chunks, const Tiling& tiling, bool is_split) {
  const Fusion& fusion = *chunks.fusion;
  const int band = tiling.result_columns();
  if (band % 16 != 0) return may_overlap(chunks) ? 32 : 0;
  const int piece = tiling.piece_columns % 16 == 0 ? std::min(tiling.piece_columns, band) : band;
  const int divisor = chunks.swapped ? 0 : static_cast<int>(fusion.column_divisor % 256);
  int most = !is_split || piece > 128 ? 64 : piece > 64 ? 32 : 16;
  while (most > 16 && most * chunks.column_bytes > 192) most /= 2;
  const int widest = std::max(std::gcd(std::gcd(piece, divisor), most), fusion.column_multiple);
  if (band % widest != 0) return 0;
  const bool is_free = fusion.column_multiple == 16 && (chunks.swapped || fusion.column_divisor == 0);
  if (is_split || !is_free || widest > 16 || chunks.column_bytes > 2) return widest;
  constexpr int most_staged = 128 * 176;  // Elements. More would take the room of a stage.
  return piece % 48 == 0 ? 48 : 64 * tiling.consumers * piece <= most_staged ? piece : 16;
}

// A promoting consumer gains from writing during its own multiplies only if the epilogue is short and reads little.
void choose_loop(HopperConfig& config, const Contraction& contraction, const ChunkPlan& chunks) {
  const Tiling& tiling = config.tiling;
  const int pieces = tiling.slabs * tiling.pieces_across;
  const bool by_pieces =
      tiling.a_halves * tiling.b_halves == 1 && tiling.piece_columns % config.output.chunk_columns == 0;
  config.output.groups = by_pieces ? pieces : tiling.slabs / tiling.a_halves;
  // Unrolled, a long epilogue is slow to compile, or has so many of its loads moved forward that registers spill.
  config.compact =
      chunks.most_steps > 8 || chunks.column_loads > 0 || !chunks.fusion->is_uncut() || chunks.fusion->reduces;
  // Beside held results, the ordinary loads of several full inputs would spill.
  const bool loads_much =
      chunks.picked_loads > 1 || chunks.full_loads > std::max<std::ptrdiff_t>(1, std::ssize(chunks.ring_inputs));
  config.plain =
      config.promotes()
          ? config.compact || config.output.groups != pieces || contraction.k <= config.step_depth()
          : loads_much || chunks.code_size * tiling.slabs * tiling.columns() / 2 > most_unrolled_instructions;
  config.plain |= config.is_fed() || (config.promotes() && config.varies_in_depth());
  config.compact |= config.plain || chunks.fusion->moves_rows() || chunks.fusion->pass.written;
}

// The registers that a consumer needs for other things than sums and inputs: a rough count, on the safe side.
int working_registers(const HopperConfig& config, const Contraction& contraction, const ChunkPlan& chunks) {
  // Under batch invariance, whether any tiling can serve must not depend on M, as the use of TMA does.
  int registers = !chunks.effort.stores_by_lanes && !contraction.batch_invariant ? 22 : 30;
  if (config.search != Search::none) registers += 3;
  if (config.b.scale_granule > 1) registers += 2 * config.b.scale_count;
  return registers + (config.promotes() && !config.plain ? 3 * chunks.tensors : 0);
}

// Narrows the chunks until their inputs fit beside the sums, and says how many registers are left, which may be fewer
// than none.
int fit_chunks(HopperConfig& config, const Contraction& contraction, const ChunkPlan& chunks) {
  const Tiling& tiling = config.tiling;
  const int sums = tiling.slabs * tiling.columns() / 2;
  const int fed = config.reading.feed == Feed::decoded ? 10 * config.batch : 2 * config.batch;
  const int partial = (config.promotes() ? tiling.piece_columns / 2 : 0) + fed;
  const int room = config.register_limit() - working_registers(config, contraction, chunks) - sums - partial;
  // All of a plan's kernels must leave the partial results of reductions in the same places.
  const bool keeps_sums = config.role == Role::whole_tiles || chunks.fusion->reduces;
  const int freed = !keeps_sums ? partial + sums / 2 : config.plain ? partial : 0;

  int& columns = config.output.chunk_columns;
  const auto left = [&] { return room + freed - chunks.loaded_registers(columns) - chunks.waiting_registers(columns); };
  while (left() < 0 && columns > chunks.fusion->column_multiple) columns = columns % 32 == 0 ? columns / 2 : 16;
  return room < 0 ? room : left();
}

// A stage takes as many chunks as fit. The other team of a ping-pong would be held up by them.
int input_stages(const HopperConfig& config, const ChunkPlan& chunks) {
  const Tiling& tiling = config.tiling;
  if (chunks.ring_inputs.empty() || config.role != Role::whole_tiles || tiling.teams * tiling.shifts > 1 ||
      config.varies_in_depth())
    return 0;
  const int chunk_bytes = 64 * tiling.consumers * config.output.chunk_columns * chunks.ring_bytes;
  for (int count = (config.a.bytes() + config.b.bytes()) / chunk_bytes; count > 0; --count)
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
  if (output.words > 0) output.held_chunks = std::min(config.chunks(), (left + loaded) / output.words);
}

}  // namespace

std::optional<std::string> fit_epilogue(HopperConfig& config, const Contraction& contraction, const ChunkPlan& chunks) {
  const Tiling& tiling = config.tiling;
  HopperConfig::Output& output = config.output;
  if (tiling.slabs % tiling.a_halves != 0) return "no lane would hold both halves of a gate";
  output.chunk_columns = widest_chunk(chunks, tiling, config.role != Role::whole_tiles && !chunks.fusion->reduces);
  // A weight gradient has few tiles and many parts of each, which many blocks must add up.
  const Windows* windows = windows_of(contraction);
  if (config.role != Role::whole_tiles && windows != nullptr && windows->pixels_run_along_k && !chunks.fusion->reduces)
    output.chunk_columns = std::min(output.chunk_columns, chunks.fusion->column_multiple);
  if (output.chunk_columns == 0) return "the epilogue's blocks or gates do not fit the tile's width";
  choose_loop(config, contraction, chunks);
  if (tiling.result_columns() % 16 != 0 && !config.holds_results())
    return "only the direct loop has overlapping chunks";
  const int left = fit_chunks(config, contraction, chunks), limit = config.register_limit();
  if (left < 0) return fmt::format("needs about {} registers a thread, and has {}", limit - left, limit);

  output.words = chunks.words(output.chunk_columns);
  output.buffer_bytes = chunks.buffer_bytes(output.chunk_columns);
  output.input_stages = input_stages(config, chunks);
  if (config.holds_results()) use_spare_registers(config, chunks, left);
  const bool uses_ring = output.input_stages > 0;
  output.prefetches =
      output.early_chunks < config.chunks() && chunks.full_loads > (uses_ring ? std::ssize(chunks.ring_inputs) : 0);
  config.effort = chunks.effort;
  if (uses_ring) config.effort.loaded_bytes -= 1.0 * chunks.ring_bytes / tiling.a_halves / tiling.b_halves;
  return std::nullopt;
}

}  // namespace stiletto::gpu
