#include "gpu/hopper/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gpu/epilogue_source.h"
#include "gpu/groups.h"
#include "gpu/node_source.h"
#include "gpu/source_text.h"
#include "numeric/types.h"

namespace stiletto::gpu {
namespace {

// TMA counts codes of under 8 bits in bytes.
std::string operand_struct(char name, const HopperConfig::Operand& operand) {
  return fmt::format(R"(  struct {} {{
    static constexpr bool k_major = {}, has_window = {}, is_gathered = {}, is_filter = {};
    static constexpr u32 element_bytes = {}, rows = {}, halves = {}, shares = {}, line_bytes = {}, boxes = {};
    static constexpr u32 scale_count = {}, scale_granule = {}, scale_rows = {}, steps_per_scale = {};
    static constexpr int triangle = {}, row_shift = {}, depth_shift = {}, spatial_axes = {};
  }};
)",
                     name, operand.k_major, operand.has_window, operand.is_gathered, operand.is_filter,
                     divide_up(bits_of(operand.type), 8), operand.rows, operand.halves, operand.shares,
                     operand.line_bytes, operand.boxes, operand.scale_count, operand.scale_granule, operand.scale_rows,
                     operand.steps_per_scale, operand.triangle, operand.row_shift, operand.depth_shift,
                     operand.spatial_axes);
}

std::string tiles_struct(const HopperConfig& config) {
  return fmt::format(R"(  struct Tiles {{
    static constexpr bool are_queued = {}, of_row_groups = {}, vary_in_depth = {};
    static constexpr GroupKind group_kind = {};
  }};
)",
                     config.search != Search::none, config.grouping && config.grouping != Grouping::depth_ends,
                     config.varies_in_depth(), kind_name(config.grouping.value_or(Grouping::row_ends)));
}

// TMA has rounded F32 by the time that wgmma sees it.
DataType as_multiplied(DataType type) { return type == DataType::f32 ? DataType::tf32 : type; }

std::string feeding_struct(const HopperConfig& config) {
  if (!config.is_fed()) return "  using Sidecars = List<>;\n";
  std::string structs;
  std::vector<std::string> names;
  int offset = 0;
  for (const HopperConfig::Sidecar& sidecar : config.sidecars) {
    const std::string_view name = sidecar.part == prepare::Part::scales        ? "Scales"
                                  : sidecar.part == prepare::Part::zero_points ? "ZeroPoints"
                                                                               : "Positions";
    structs += fmt::format(R"(    struct {} {{
      static constexpr Format format = {};
      static constexpr bool along_k = {};
      static constexpr u32 index = {}, offset = {}, block_depth = {}, lines = {}, line_bytes = {};
    }};
)",
                           name, format_name(sidecar.type), sidecar.along_k, names.size(), offset, sidecar.block_depth,
                           sidecar.lines, sidecar.line_bytes);
    names.push_back(fmt::format("Feeding::{}", name));
    offset += sidecar.bytes(config.a.halves);
  }
  const auto has = [&](prepare::Part part) {
    return std::ranges::count(config.sidecars, part, &HopperConfig::Sidecar::part) > 0;
  };
  const Reading& reading = config.reading;
  return fmt::format(R"(  struct Feeding {{
    static constexpr Format codes = {}, values = {};
    static constexpr u32 batch = {}, instruction_depth = {}, run = {};
    static constexpr bool promotes = {}, has_scales = {}, folds_scales = {};
    static constexpr int zero_point_bits = {};
{}  }};
  using Sidecars = List<{}>;
)",
                     format_name(config.a.type), format_name(reading.values), config.batch, config.instruction_depth(),
                     config.promotes() ? reading.run : config.batch * config.instruction_depth(), config.promotes(),
                     has(prepare::Part::scales), reading.folds_scales,
                     has(prepare::Part::zero_points) ? bits_of(config.sidecars.back().type) : 0, structs,
                     fmt::join(names, ", "));
}

std::string output_struct(const ChunkPlan& chunks, const HopperConfig& config) {
  const HopperConfig::Output& output = config.output;
  return fmt::format(R"(  struct Output {{
    static constexpr int chunk_columns = {}, groups = {}, words = {}, buffer_bytes = {}, buffers = {}, staging_bytes = {};
    static constexpr int held_chunks = {}, early_chunks = {}, maps = {};
    static constexpr int input_stages = {}, chunks_per_input_stage = {}, input_bytes = {};
    static constexpr bool prefetches = {};
  }};
)",
                     output.chunk_columns, output.groups, output.words, output.buffer_bytes, output.buffers,
                     config.staging_bytes(), output.held_chunks, output.early_chunks, chunks.maps, output.input_stages,
                     config.chunks() / std::max(1, output.input_stages), chunks.ring_bytes, output.prefetches);
}

// The instruction names each of its sums, so no template can spell it for every width. The instructions of a step, or
// of a batch, share one statement, because compile time grows with the number of operands that asm statements have.
std::string wgmma_function(const HopperConfig& config) {
  const Feed feed = config.reading.feed;
  const int count = config.tiling.piece_columns / 2;
  std::string registers, sums, instructions, inputs;
  for (int i = 0; i < count; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? ", " : "", i);
    sums += fmt::format("{}\"+{}\"({}[{}])", i > 0 ? ", " : "", config.multiplies_integers() ? 'r' : 'f',
                        config.multiplies_integers() ? "reinterpret_cast<int*>(sums)" : "sums", i);
  }
  int operands = count + 1;
  const auto input = [&](char constraint, std::string_view array, int index) {
    inputs += fmt::format(R"(, "{}"({}[{}]))", constraint, array, index);
    return fmt::format("%{}", operands++);
  };
  std::string options = config.multiplies_integers() ? "" : ", 1, 1";
  if (bits_of(config.b.type) == 16 && feed != Feed::decoded) options += fmt::format(", {:d}", !config.a.k_major);
  if (bits_of(config.b.type) == 16) options += fmt::format(", {:d}", !config.b.k_major);
  for (int i = 0; i < (config.is_fed() ? std::min(config.batch, 4) : 4); ++i) {
    std::string sources = feed == Feed::decoded ? "{" : input('l', "a.quarters", i) + ", ";
    for (int j = 0; feed == Feed::decoded && j < 4; ++j)
      sources += input('r', "fed", 4 * i + j) + (j < 3 ? ", " : "}, ");
    sources += input('l', "b.quarters", i);
    if (feed == Feed::positions) sources += fmt::format(", {}, 0", input('r', "fed", i));
    instructions +=
        fmt::format("      \"wgmma.mma_async{}.sync.aligned.m64n{}k{}.{}.{}.{} {{{}}}, {}, {}{};\"\n",
                    feed == Feed::positions ? ".sp" : "", config.tiling.piece_columns, config.instruction_depth(),
                    config.multiplies_integers() ? "s32" : "f32", identifier_of(as_multiplied(config.reading.values)),
                    identifier_of(as_multiplied(config.b.type)), registers, sources, i == 0 ? "add" : "1", options);
  }
  return fmt::format(
      R"(  static __forceinline__ void wgmma(float* sums, {}{}Descriptors b, bool add) {{
    asm volatile("{{.reg .pred add; setp.ne.b32 add, %{}, 0;"
{}      "}}" : {} : "r"(int{{add}}){});
  }}
)",
      feed == Feed::decoded ? "" : "Descriptors a, ", config.is_fed() ? "const u32* fed, " : "", count, instructions,
      sums, inputs);
}

struct Loop {
  std::string_view header, type;
};

Loop loop_of(const HopperConfig& config) {
  if (config.reading.feed == Feed::decoded) return {"hopper/feeding_loop.cuh", "FeedingLoop<Config, Decoder<Config>>"};
  if (config.reading.feed == Feed::positions)
    return {"hopper/feeding_loop.cuh", "FeedingLoop<Config, Positions<Config>>"};
  return config.promotes() ? Loop{"hopper/promoting_loop.cuh", "PromotingLoop<Config>"}
                           : Loop{"hopper/direct_loop.cuh", "DirectLoop<Config>"};
}

std::string_view argument_type_of(Listing listing) {
  switch (listing) {
    case Listing::in_arguments: return "ListArguments<Config::Arguments>";
    case Listing::in_table: return "ListTable";
    case Listing::none: break;
  }
  return "Config::Arguments";
}

struct Entry {
  std::string_view name;
  std::string body;
};

Entry entry_of(const HopperConfig& config) {
  const std::string_view search = config.search == Search::groups     ? ", GroupSearch<Config>"
                                  : config.search == Search::triangle ? ", TriangleSearch<Config>"
                                                                      : "";
  const auto gemm = [&](std::string_view cursor, std::string_view consumer) {
    const std::string parts = fmt::format("Config, {}<Config>, {}", cursor, loop_of(config).type);
    std::string consume = fmt::format("{}<{}>", consumer, parts);
    if (config.tiling.shifts > 1) consume = fmt::format("consume_in_shifts<{}, {}>", parts, consume);
    return fmt::format("hopper_gemm<Config, {}<Config>, {}{}>({})", cursor, consume, search,
                       config.listing != Listing::none ? "own_member<Config>(arguments)" : "arguments");
  };
  switch (config.role) {
    case Role::whole_tiles:
      return {config.listing != Listing::none ? "gemm_list" : "gemm",
              gemm(search.empty() ? "TileCursor" : "QueueCursor", config.tiling.teams > 1 ? "consume_tiles_in_turn"
                                                                  : config.plain          ? "consume_tiles_plainly"
                                                                                          : "consume_whole_tiles")};
    case Role::slice_of_cluster: return {"split_gemm", gemm("PartCursor", "consume_slice_of_cluster")};
    case Role::parts: return {"partial_gemm", gemm("PartCursor", "consume_parts")};
    case Role::finish_parts: break;
  }
  return {"finish", "finish_parts<Config>(arguments)"};
}

}  // namespace

KernelSource hopper_source(const ChunkPlan& chunks, const HopperConfig& config) {
  const Tiling& tiling = config.tiling;
  const bool sums_integers = config.multiplies_integers() && !config.promotes();
  const std::string members =
      fmt::format(R"(  using Arguments = HopperArguments<{}, {}>;
  static constexpr int consumers = {}, slabs = {}, piece_columns = {}, cluster_m = {}, cluster_n = {}, teams = {}, shifts = {};
  static constexpr int stages = {}, lag = {}, inbox_bytes = {}, shared_bytes = {}, sidecar_bytes = {}, gathering_warps = {};
  static constexpr int producer_registers = {}, consumer_registers = {};
  static constexpr u32 depth = {};
  static constexpr bool trades_registers = {}, splits_k = {}, swapped = {}, compact = {}, is_listed = {};
  static constexpr bool multiplies_integers = {}, sums_integers = {};
)",
                  std::max<std::size_t>(chunks.maps + config.sidecars.size(), 1), chunks.fusion->arguments.size(),
                  tiling.consumers, tiling.slabs, tiling.piece_columns, tiling.cluster_m, tiling.cluster_n,
                  tiling.teams, tiling.shifts, config.stages, config.lag, config.inbox_bytes, config.shared_bytes(),
                  config.sidecar_bytes(), config.gathering_warps(), tiling.producer_registers(),
                  tiling.consumer_registers(), config.step_depth(), tiling.trades_registers(),
                  config.role != Role::whole_tiles, chunks.swapped, config.compact, config.listing != Listing::none,
                  config.multiplies_integers(), sums_integers) +
      tiles_struct(config) + feeding_struct(config) + operand_struct('A', config.a) + operand_struct('B', config.b) +
      fmt::format("  using Gathered = {};\n", chunks.swapped ? 'B' : 'A') +

      output_struct(chunks, config) + wgmma_function(config) +
      epilogue_struct(chunks, config.output.chunk_columns, {config.output.input_stages > 0, sums_integers});
  const Entry entry = entry_of(config);
  return assemble({fmt::format("stiletto_hopper_{}_{}x{}", entry.name, tiling.rows(), tiling.columns()),
                   {"hopper/gemm.cuh", loop_of(config).header, "hopper/ping_pong.cuh", "hopper/tile_searches.cuh",
                    "hopper/split_consumers.cuh", "chunk_loads.cuh", "chunk_stores.cuh", "primitives.cuh"},
                   members,
                   config.role == Role::finish_parts ? "Config::consumers * 128, 1"
                                                     : fmt::format("{}, {}", config.threads(), tiling.resident),
                   entry.body,
                   argument_type_of(config.listing)},
                  90);
}

}  // namespace stiletto::gpu
