#include "gpu/hopper_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/epilogue_source.h"
#include "gpu/source_text.h"
#include "numeric/types.h"

namespace stiletto::gpu {
namespace {

std::string operand_struct(char name, const HopperConfig::Operand& operand) {
  return fmt::format(R"(  struct {} {{
    static constexpr bool k_major = {};
    static constexpr u32 element_bytes = {}, rows = {}, halves = {}, shares = {};
    static constexpr u32 scale_count = {}, scale_granule = {}, scale_rows = {}, steps_per_scale = {};
  }};
)",
                     name, operand.k_major, bits_of(operand.type) / 8, operand.rows, operand.halves, operand.shares,
                     operand.scale_count, operand.scale_granule, operand.scale_rows, operand.steps_per_scale);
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

// The instruction names each of its sums, so no template can spell it for every width. The four instructions of a step
// share one statement, because compile time grows with the number of operands that asm statements have.
std::string wgmma_function(const HopperConfig& config) {
  const int count = config.tiling.piece_columns / 2;
  std::string registers, sums, instructions, descriptors;
  for (int i = 0; i < count; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? ", " : "", i);
    sums += fmt::format("{}\"+f\"(sums[{}])", i > 0 ? ", " : "", i);
  }
  const std::string transposes =
      bits_of(config.a.type) == 16 ? fmt::format(", {:d}, {:d}", !config.a.k_major, !config.b.k_major) : "";
  for (int quarter = 0; quarter < 4; ++quarter) {
    instructions +=
        fmt::format("      \"wgmma.mma_async.sync.aligned.m64n{}k{}.f32.{}.{} {{{}}}, %{}, %{}, {}, 1, 1{};\"\n",
                    config.tiling.piece_columns, config.step_depth() / 4, identifier_of(config.a.type),
                    identifier_of(config.b.type), registers, count + 1 + 2 * quarter, count + 2 + 2 * quarter,
                    quarter == 0 ? "add" : "1", transposes);
    descriptors += fmt::format(R"(, "l"(a.quarters[{0}]), "l"(b.quarters[{0}]))", quarter);
  }
  return fmt::format(
      R"(  static __forceinline__ void wgmma(float* sums, Descriptors a, Descriptors b, bool add) {{
    asm volatile("{{.reg .pred add; setp.ne.b32 add, %{0}, 0;"
{1}      "}}" : {2} : "r"(int{{add}}){3});
  }}
)",
      count, instructions, sums, descriptors);
}

struct Entry {
  std::string_view name;
  std::string body;
};

Entry entry_of(const HopperConfig& config) {
  const auto gemm = [&](std::string_view cursor, std::string_view consumer) {
    return fmt::format("hopper_gemm<Config, {}<Config>, {}<Config, {}Loop<Config>>>(arguments)", cursor, consumer,
                       config.promotes ? "Promoting" : "Direct");
  };
  switch (config.role) {
    case Role::whole_tiles:
      return {"gemm", gemm("TileCursor", config.tiling.teams > 1 ? "consume_tiles_in_turn"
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
  const std::string members =
      fmt::format(R"(  using Arguments = HopperArguments<{}, {}>;
  static constexpr int consumers = {}, slabs = {}, piece_columns = {}, cluster_m = {}, cluster_n = {}, teams = {};
  static constexpr int stages = {}, lag = {}, inbox_bytes = {}, shared_bytes = {};
  static constexpr int producer_registers = {}, consumer_registers = {};
  static constexpr bool trades_registers = {}, splits_k = {}, swapped = {}, compact = {};
)",
                  std::max(chunks.maps, 1), chunks.fusion->arguments.size(), tiling.consumers, tiling.slabs,
                  tiling.piece_columns, tiling.cluster_m, tiling.cluster_n, tiling.teams, config.stages, config.lag,
                  config.inbox_bytes, config.shared_bytes(), tiling.producer_registers(), tiling.consumer_registers(),
                  tiling.trades_registers(), config.role != Role::whole_tiles, chunks.swapped, config.compact) +
      operand_struct('A', config.a) + operand_struct('B', config.b) + output_struct(chunks, config) +
      wgmma_function(config) + epilogue_struct(chunks, config.output.chunk_columns, config.output.input_stages > 0);
  const Entry entry = entry_of(config);
  return assemble({fmt::format("stiletto_hopper_{}_{}x{}", entry.name, tiling.rows(), tiling.columns()),
                   {"hopper_gemm.cuh", config.promotes ? "promoting_loop.cuh" : "direct_loop.cuh", "ping_pong.cuh",
                    "split_consumers.cuh", "chunk_loads.cuh", "chunk_stores.cuh", "primitives.cuh"},
                   members,
                   config.role == Role::finish_parts ? "Config::consumers * 128, 1"
                                                     : fmt::format("{}, {}", tiling.threads(), tiling.resident),
                   entry.body},
                  90);
}

}  // namespace stiletto::gpu
