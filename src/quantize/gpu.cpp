// Chooses and launches the quantization kernels.
#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <utility>

#include "numeric/types.h"
#include "quantize/job.h"
#include "quantize/tiles.cuh"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "tensor/walk.h"

namespace stiletto::quantization {
namespace {

bool has_whole_packets(const TensorView& view) {
  const Place strides = matrices_of(view).strides;
  return reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0 && view.shape[-1] % packet_codes == 0 &&
         strides.column == 1 && strides.row % packet_codes == 0 && strides.entry % packet_codes == 0;
}

int packet_length_of(const Job& job) {
  if (is_reordered(job.quantized)) return 1;
  const i64 block_columns = job.quantized.block.columns;
  const bool blocks_cut_packets = block_columns % packet_codes != 0 && block_columns < job.values.shape[-1];
  return has_whole_packets(job.values) && has_whole_packets(job.quantized.data) && !blocks_cut_packets ? packet_codes
                                                                                                       : 1;
}

std::string kernel_name(std::string_view verb, DataType from, DataType to, std::string_view kind) {
  return fmt::format("stiletto_{}_{}_to_{}_{}", verb, identifier_of(from), identifier_of(to), kind);
}

bool suits_tiles(const OperandView& to) {
  const auto fits = [](i64 side) {
    return side >= packet_codes && side <= tile_side && std::has_single_bit(static_cast<u64>(side));
  };
  return !is_reordered(to) && has_whole_packets(to.data) && fits(to.block.columns) &&
         (to.block.rows == 1 || fits(to.block.rows));
}

// The widest tile that leaves few threads beyond the end of a row.
int across_bits_of_flat_tiles(i64 columns) {
  i64 patches = tile_threads;
  while (patches > patches_per_side && round_up(columns, patches * packet_codes) > columns + columns / 16) patches /= 2;
  return std::countr_zero(static_cast<u64>(patches));
}

struct TilePlan {
  KernelSource source;
  LaunchShape shape;
  TileArguments arguments;
};

KernelSource source_of_tiles(const Job& job, const std::string& direct, const std::string& transposed, int capability) {
  constexpr std::string_view text = R"(#include "quantize/tiles.cuh"
using namespace stiletto;
using namespace stiletto::quantization;
constexpr TileConfig config = {{formats::{}, {{{}}}, {{{}}}}};
extern "C" __global__ void __launch_bounds__(tile_threads, config.blocks_per_sm())
    {}(const __grid_constant__ TileArguments arguments) {{
  quantize_tiles<config>(arguments);
}}
)";
  const std::string name = kernel_name("quantize", job.values.type, job.quantized.data.type, "tiles");
  return {name, fmt::format(text, identifier_of(job.values.type), direct, transposed, name), capability};
}

std::optional<TilePlan> plan_tiles(std::span<const Job> jobs, int compute_capability) {
  constexpr i64 max_side = 1 << 30, max_entries = 65535;  // The kernel counts in 32 bits, and a grid's y in 16.
  const TensorView& values = jobs.front().values;
  const Place shape = matrices_of(jobs.front().quantized).shape;
  const int bits = bits_of(values.type);
  if ((bits != 16 && bits != 32) || !has_whole_packets(values) || shape.count() == 0 || shape.row > max_side ||
      shape.column > max_side || shape.entry > max_entries)
    return std::nullopt;

  TileConfig config = {format_of(values.type)};
  TileArguments arguments = {matrices_of(values), static_cast<int>(shape.row), static_cast<int>(shape.column)};
  std::string direct, transposed;
  for (const Job& job : jobs) {
    const bool is_direct = suits_tiles(job.quantized);
    const OperandView to = is_direct ? job.quantized : job.quantized.transposed();
    Blocking& blocking = is_direct ? config.direct : config.transposed;
    if (!suits_tiles(to) || blocking.rows != 0) return std::nullopt;
    blocking = {job.recipe(), static_cast<int>(to.block.rows), static_cast<int>(to.block.columns)};
    (is_direct ? arguments.direct : arguments.transposed) = matrices_of(to);
    (is_direct ? direct : transposed) = fmt::format("{}, {}, {}", job.recipe_source(), blocking.rows, blocking.columns);
  }
  constexpr int shared_bytes_of_any_gpu = 48 << 10;
  if (config.shared_bytes() > shared_bytes_of_any_gpu && compute_capability < 80) return std::nullopt;

  arguments.across_bits = across_bits_of_flat_tiles(config.is_flat() ? shape.column : tile_side);
  arguments.tiles_across = static_cast<u32>(divide_up(shape.column, packet_codes << arguments.across_bits));
  const i64 tiles =
      divide_up(shape.row, config.patch_rows() * tile_threads >> arguments.across_bits) * arguments.tiles_across;
  if (!std::in_range<int>(tiles)) return std::nullopt;
  return TilePlan{source_of_tiles(jobs.front(), direct, transposed, compute_capability),
                  {.grid = {static_cast<unsigned>(tiles), static_cast<unsigned>(shape.entry), 1},
                   .threads = tile_threads,
                   .shared_bytes = static_cast<unsigned>(config.shared_bytes())},
                  arguments};
}

}  // namespace

KernelSource pass_kernel_source(const Job& job, Pass pass, int compute_capability) {
  const DataType values = job.values.type, codes = job.quantized.data.type;
  const bool dequantizes = pass == Pass::store_values;
  return walk_kernel_source(
      dequantizes ? kernel_name("dequantize", codes, values, "packets")
                  : kernel_name("quantize", values, codes, "passes"),
      "quantize/passes.cuh", "quantization::PassArguments",
      fmt::format("quantization::{}<quantization::{}, {}>", dequantizes ? "dequantize_packets" : "quantize_in_passes",
                  job.recipe_source(), packet_length_of(job)),
      compute_capability);
}

void run_on_gpu(const Job& job, const PassArguments& arguments, Stream stream) {
  const int gpu = job.values.device.index;
  const i64 threads = visits_blocks(arguments.pass) ? arguments.quantized.blocks.count()
                                                    : arguments.quantized.shape.count() / packet_length_of(job);
  launch_walk(pass_kernel_source(job, arguments.pass, gpu_properties(gpu).compute_capability), gpu,
              divide_up(threads, walk_block_threads), stream, &arguments);
}

std::optional<KernelSource> tile_kernel_source(std::span<const Job> jobs, int compute_capability) {
  const std::optional<TilePlan> plan = plan_tiles(jobs, compute_capability);
  return plan ? std::optional(plan->source) : std::nullopt;
}

bool try_tiles_on_gpu(std::span<const Job> jobs, Stream stream) {
  const int gpu = jobs.front().values.device.index;
  const std::optional<TilePlan> plan = plan_tiles(jobs, gpu_properties(gpu).compute_capability);
  if (!plan) return false;
  const GpuScope scope(gpu);
  Kernel::load(plan->source, gpu, plan->shape.shared_bytes).launch(plan->shape, stream, &plan->arguments);
  return true;
}

}  // namespace stiletto::quantization
