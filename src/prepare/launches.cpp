// The steps on a GPU: which kernel serves each, its source, and its launch.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <string>

#include "numeric/types.h"
#include "prepare/repack.cuh"
#include "prepare/steps.h"
#include "tensor/walk.h"

namespace stiletto::prepare {
namespace {

// A copy that repack.cuh can do, in that kernel's terms.
struct Repacking {
  int code_bits, gather_bits;
  bool transposes;
  RepackArguments arguments;  // Without the addresses.
};

std::optional<Repacking> repacking_of(const Copy& copy) {
  const Reading& reading = copy.reading;
  const Storage& from = reading.from.storage;
  const int bits = bits_of(from.type), code_bits = std::clamp(format_of(from.type).bits, 8, 32);
  const bool along_rows = runs_along_rows(from), transposes = along_rows != copy.runs_along_rows;
  if (copy.formula != Formula::same || copy.to.address.kind != Address::Kind::buffer || copy.padding != 0 ||
      !is_strided(from) || !reading.keeps_columns() || copy.to.storage.type != from.type || (transposes && bits != 8) ||
      (reading.rows && (transposes || !along_rows || reading.rows_per_origin != 1)))
    return std::nullopt;

  const auto strides_of = [](const Storage& storage, bool rows_are_lines) {
    return rows_are_lines ? Coordinates{storage.batch_stride, storage.row_stride, storage.column_stride}
                          : Coordinates{storage.batch_stride, storage.column_stride, storage.row_stride};
  };
  const auto in_codes = [&](Coordinates strides) {
    return Coordinates{strides.entry * bits / code_bits, strides.row * bits / code_bits, 1};
  };
  const Coordinates strides = strides_of(from, along_rows);
  const i64 rows = along_rows ? copy.shape.row : copy.shape.column;
  const i64 columns = divide_up((along_rows ? copy.shape.column : copy.shape.row) * bits, code_bits);
  constexpr i64 max_side = std::numeric_limits<int>::max() - 1024;
  if (strides.column != 1 || strides.row * bits % 8 != 0 || strides.entry * bits % 8 != 0 ||
      std::max(rows, columns) > max_side)
    return std::nullopt;
  return Repacking{code_bits,
                   reading.rows ? bits_of(reading.rows->indices.storage.type) : 0,
                   transposes,
                   {.from = {nullptr, in_codes(strides)},
                    .to = {nullptr, in_codes(strides_of(copy.to.storage, copy.runs_along_rows))},
                    .tiles = {copy.shape.entry, divide_up(rows, repacked_rows(transposes)),
                              divide_up(columns, repacked_bytes(transposes) * 8 / code_bits)},
                    .rows = static_cast<int>(rows),
                    .columns = static_cast<int>(columns)}};
}

std::string source_of(const Format& format) {
  if (format.bits == 0) return "{}";
  return fmt::format("formats::{}", identifier_of(std::ranges::find(type_rows, format, &TypeRow::format)->type));
}

std::string source_of(const Access& access) {
  return fmt::format("{{{}, {}, {}, {}, {}}}", source_of(access.format), access.is_complex, access.is_planar,
                     access.has_pointers, access.is_interleaved);
}

std::string source_of(const Blocks& blocks) {
  return fmt::format("{{{}, {}, {}}}", source_of(blocks.format), blocks.rows, blocks.columns);
}

std::string source_of(const Folding& folding) {
  return fmt::format("{{{}, {}, {}, {}}}", folding.rows, folding.channels, folding.stored_channels,
                     folding.has_small_planes);
}

std::string source_of(const Recipe& recipe) {
  return fmt::format(R"(prepare::Recipe{{
      .from = {}, .to = {},
      .formula = prepare::Formula{{{}}}, .is_variant = {},
      .row_index_bits = {}, .rows_per_origin = {}, .maps_columns = {}, .maps_columns_by_group = {}, .is_sparse = {},
      .symmetry = prepare::Symmetry{{{}}}, .conjugates = {}, .folding = {},
      .scales = {}, .zero_points = {}, .looks_up_blocks = {},
      .runs_along_rows = {}, .is_callers = {},
      .turns = {}, .has_whole_runs = {}, .loads_packets = {}, .stores_pairs = {}}})",
                     source_of(recipe.from), source_of(recipe.to), static_cast<int>(recipe.formula), recipe.is_variant,
                     recipe.row_index_bits, recipe.rows_per_origin, recipe.maps_columns, recipe.maps_columns_by_group,
                     recipe.is_sparse, static_cast<int>(recipe.symmetry), recipe.conjugates, source_of(recipe.folding),
                     source_of(recipe.scales), source_of(recipe.zero_points), recipe.looks_up_blocks,
                     recipe.runs_along_rows, recipe.is_callers, recipe.turns, recipe.has_whole_runs,
                     recipe.loads_packets, recipe.stores_pairs);
}

// Blocks loop over their tiles, so that there need be no more of them than SMs that may be used.
LaunchShape grid_for(i64 tiles, const Site& site) {
  const i64 blocks = std::min<i64>(tiles, site.sm_limit > 0 ? site.sm_limit : std::numeric_limits<int>::max());
  return {.grid = {static_cast<unsigned>(blocks), 1, 1},
          .threads = walk_block_threads,
          .pdl = site.pdl && site.sm_limit == 0 && site.compute_capability >= 90};
}

}  // namespace

KernelSource kernel_source(const Step& step, const Site& site) {
  const auto* copy = std::get_if<Copy>(&step);
  if (copy == nullptr)
    return walk_kernel_source("stiletto_fill_table", "prepare/tables.cuh", "prepare::TableArguments",
                              "prepare::fill_table", site.compute_capability);
  if (const std::optional<Repacking> repacking = repacking_of(*copy))
    return walk_kernel_source("stiletto_repack", "prepare/repack.cuh", "prepare::RepackArguments",
                              fmt::format("prepare::Repack<u{}, {}, {}>::run", repacking->code_bits,
                                          repacking->transposes, repacking->gather_bits),
                              site.compute_capability);
  return walk_kernel_source(fmt::format("stiletto_prepare_{}_to_{}", identifier_of(copy->reading.from.storage.type),
                                        identifier_of(copy->to.storage.type)),
                            "prepare/copy_kernel.cuh", "prepare::Arguments",
                            fmt::format("prepare::copy_cells<{}>", source_of(recipe_of(*copy))),
                            site.compute_capability);
}

void enqueue(const Step& step, const Kernel& kernel, const Site& site, const Memory& memory, Stream stream) {
  const auto* copy = std::get_if<Copy>(&step);
  if (copy == nullptr) {
    const TableArguments arguments = arguments_of(std::get<Table>(step), memory);
    kernel.launch(grid_for(divide_up(arguments.count, walk_block_threads), site), stream, &arguments);
  } else if (const std::optional<Repacking> repacking = repacking_of(*copy)) {
    RepackArguments arguments = repacking->arguments;
    arguments.from.data = memory.find(copy->reading.from.address);
    arguments.to.data = memory.find(copy->to.address);
    arguments.gather = indices_of(copy->reading.rows, memory);
    kernel.launch(grid_for(arguments.tiles.count(), site), stream, &arguments);
  } else {
    const Arguments arguments = arguments_of(*copy, recipe_of(*copy), memory);
    kernel.launch(grid_for(arguments.tiles.count(), site), stream, &arguments);
  }
}

}  // namespace stiletto::prepare
