#include "gpu/chunk_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "gpu/kernels/arguments.cuh"
#include "gpu/node_source.h"
#include "numeric/types.h"

namespace stiletto::gpu {
namespace {

using namespace epilogue;

// How many values a lane has of a step, for each one of the accumulator.
double size_of(const Step& step) {
  if (step.view.is_broadcast || std::holds_alternative<Constant>(step.node)) return 0;
  return std::ldexp(step.view.is_of_blocks ? 4 : 1, step.view.shift);
}

// Runs of columns change places for nothing, but single ones go from lane to lane.
bool needs_other_lanes(const Node& node) {
  if (const auto* take = std::get_if<Take>(&node)) return take->run == 1;
  if (const auto* join = std::get_if<Join>(&node)) return join->runs[0] == 1;
  return std::holds_alternative<Reduce>(node);
}

// The most that waits for a block to be reduced, in units of the accumulator.
double most_waiting(const Section& section) {
  const std::vector<Step>& steps = section.steps;
  std::vector<int> last_use(steps.size());
  for (int i = 0; i < std::ssize(steps); ++i)
    for (const NodeId operand : operands_of(steps[i].node)) last_use[operand] = i;
  double most = 0;
  for (int i = 0; i < std::ssize(steps); ++i) {
    if (!std::holds_alternative<Reduce>(steps[i].node)) continue;
    double held = 0;
    for (int earlier = 0; earlier < i; ++earlier)
      if (last_use[earlier] >= i && !std::holds_alternative<Load>(steps[earlier].node)) held += size_of(steps[earlier]);
    most = std::max(most, held);
  }
  return most;
}

// A box is as wide as the 128-byte swizzle allows. One whose lines are columns holds at most 256 of them.
StagedStore placed(StagedStore store, int chunk_columns, int bytes_before) {
  store.columns = View{.shift = store.shift}.scaled(chunk_columns);
  store.box_columns = store.lines.along_rows ? std::gcd(store.columns, 128 / store.lines.element_bytes)
                                             : store.columns / divide_up(store.columns, 256);
  store.first_byte =
      round_up(bytes_before, 8 * store.lines.element_bytes * (store.lines.along_rows ? store.box_columns : 16));
  return store;
}

int end_of(const StagedStore& store) { return store.first_byte + 16 * store.columns * store.lines.element_bytes; }

}  // namespace

Access access_of(const Fusion& fusion, const Section& section, const Step& step, bool swapped) {
  const auto* load = std::get_if<Load>(&step.node);
  const EpilogueInput& input =
      fusion.pass.graph.inputs[load != nullptr ? load->input : std::get<Lookup>(step.node).table];
  const Argument& argument = fusion.arguments[step.argument];
  const Storage storage = argument.storage(swapped);
  const View& view = step.view;
  const bool is_matrix = input.shape == InputShape::full || input.shape == InputShape::table;
  Access access{is_matrix || input.shape == InputShape::per_row,
                (is_matrix || input.shape == InputShape::per_column) && !view.is_broadcast};
  const bool is_logical = argument.kind == Argument::Kind::logical_tensor;
  if (swapped && !is_logical) std::swap(access.rows, access.columns);
  access.contiguous = access.columns && storage.column_stride == 1;

  // With swapped operands that would depend on M, which a kernel's source must not.
  const int bits = bits_of(storage.type);
  const std::int64_t count = view.shift > 0 ? 0 : (section.end - section.first) >> -view.shift;
  const std::int64_t multiples = (access.rows ? storage.row_stride : 0) | storage.batch_stride | view.period |
                                 view.phase | (is_logical ? view.first : 0) | count;
  access.paired = access.contiguous && !swapped && multiples % 2 == 0 && bits >= 8 && bits <= 32 &&
                  storage.alignment * 8 >= 2 * bits;
  return access;
}

ChunkPlan::ChunkPlan(std::shared_ptr<const Fusion> fused, bool swaps) : fusion(std::move(fused)), swapped(swaps) {
  const double halves = fusion->is_gated ? 2 : 1;
  for (const Section& section : fusion->sections) {
    const double share =
        static_cast<double>(section.end - section.first) / static_cast<double>(fusion->columns) / halves;
    const double before = effort.instructions;
    add_steps(section, share);
    add_sinks(section, share);
    code_size += (effort.instructions - before) / share / halves;
    waiting_ = std::max(waiting_, most_waiting(section) - halves);
    most_steps = std::max(most_steps, static_cast<int>(section.steps.size()));
  }
  // The compiler keeps the addresses of inputs from chunk to chunk. A kernel's working registers allow for a few.
  addresses_ = 2 * std::max(0, tensors - 3) + 8 * std::max(0, full_loads - 2);
  if (fusion->is_uncut()) find_ring_inputs();
}

Lines ChunkPlan::lines_of(const Argument& tensor, const Section& section, const View& view) const {
  const auto width = static_cast<std::int64_t>(std::ldexp(section.end - section.first, view.shift));
  return {tensor.storage(swapped), fusion->pass.batch_count, swapped ? width : fusion->rows,
          swapped ? fusion->rows : width};
}

// A box must start on 16 bytes, which a group's first row need not if lines run down the problem's columns.
bool ChunkPlan::may_start_anywhere(const Lines& lines) const {
  return (!fusion->pass.groups && !fusion->pass.spreads_rows) || lines.along_rows != swapped;
}

void ChunkPlan::find_ring_inputs() {
  constexpr int most_bytes = 4;  // Beyond that a chunk would not fit in a stage.
  const Section& section = fusion->sections.front();
  for (int id = 0; id < std::ssize(section.steps); ++id) {
    const Step& step = section.steps[id];
    if (!std::holds_alternative<Load>(step.node) || step.view.shift != 0) continue;
    const Argument& argument = fusion->arguments[step.argument];
    if (argument.kind != Argument::Kind::tensor) continue;
    const Access access = access_of(*fusion, section, step, swapped);
    const Lines lines = lines_of(argument, section, step.view);
    if (!access.rows || !access.contiguous || !lines.tma_can_load() || !may_start_anywhere(lines) ||
        maps == max_epilogue_maps || ring_bytes + lines.element_bytes > most_bytes)
      continue;
    ring_inputs.push_back({lines, id, step.argument, maps++, ring_bytes});
    ring_bytes += lines.element_bytes;
  }
}

bool ChunkPlan::fetches_rows(const Step& step) const {
  if (swapped || !std::holds_alternative<Lookup>(step.node)) return false;
  const Format& format = format_of(fusion->arguments[step.argument].stored.storage.type);
  return format.specials != Specials::none && format.bits <= 32;
}

void ChunkPlan::add_steps(const Section& section, double share) {
  int fixed = 0, per_16 = 0, read = 0;
  for (const Step& step : section.steps) {
    const double size = share * size_of(step);
    effort.instructions += size * (instructions_of(step.node) + (needs_other_lanes(step.node) ? 2 : 0));
    const bool is_lookup = std::holds_alternative<Lookup>(step.node);
    const bool is_load =
        std::holds_alternative<Load>(step.node) && fusion->arguments[step.argument].kind != Argument::Kind::value;
    if (!is_lookup && !is_load) continue;

    ++read;
    const Access access = access_of(*fusion, section, step, swapped);
    const int bits = bits_of(fusion->arguments[step.argument].stored.storage.type), rows = access.rows ? 2 : 1;
    if (access.rows && access.columns) effort.loaded_bytes += size * bits / 8;
    if (is_lookup ? !fetches_rows(step) : picks(*fusion, step)) {
      effort.instructions += 6 * size, fixed += 8;
      // Unless a period repeats them, the elements have addresses of their own, and are all loaded at once.
      if (access.columns && step.view.period == 0) per_16 += rows * step.view.scaled(12), ++picked_loads;
    } else if (access.columns) {
      effort.instructions += 0.75 * rows * size;
      per_16 += rows * std::max(1, step.view.scaled(access.paired && bits <= 16 ? 2 : 4));
      ++column_loads, full_loads += is_load && access.rows ? 1 : 0;
    } else {
      fixed += rows;
    }
  }
  fixed_loads_ = std::max(fixed_loads_, fixed), loads_per_16_ = std::max(loads_per_16_, per_16);
  tensors = std::max(tensors, read);
}

void ChunkPlan::add_sinks(const Section& section, double share) {
  std::vector<StagedStore>& stores = stores_.emplace_back();
  double bytes = 0;
  for (const Sink& sink : section.sinks) {
    const Step& step = section.steps[sink.step];
    effort.instructions += share * size_of(step) * (sink.kind == Sink::Kind::staged ? 0.5 : 2);
    if (sink.kind != Sink::Kind::staged) continue;
    const Lines lines = lines_of(fusion->argument(sink), section, step.view);
    // Lines ignores the stride of a single row, but a scatter may send that to any other.
    const bool rows_are_aligned =
        !fusion->scatters() || is_tma_stride(fusion->argument(sink).stored.storage.row_stride, lines.element_bytes);
    const bool is_aligned = lines.tma_can_store() && may_start_anywhere(lines) && rows_are_aligned;
    const bool by_tma = is_aligned && !fusion->moves_rows() && maps < max_epilogue_maps;
    stores.push_back({lines, sink.argument, step.view.shift, by_tma ? maps++ : -1, by_tma && fusion->pass.groups,
                      is_aligned && fusion->moves_rows()});
    bytes += std::ldexp(lines.element_bytes, step.view.shift);
    effort.stores_by_lanes |= !by_tma, effort.has_column_major |= !lines.along_rows;
  }
  effort.stored_bytes += share * bytes;
  column_bytes = std::max(column_bytes, bytes);
}

// Each box starts where its swizzle's pattern does, in every buffer.
int ChunkPlan::buffer_bytes(int chunk_columns) const {
  int most = 0, pattern = 128;
  for (const std::vector<StagedStore>& stores : stores_) {
    int bytes = 0;
    for (const StagedStore& store : stores) {
      bytes = end_of(placed(store, chunk_columns, bytes));
      pattern = std::max(pattern, placed(store, chunk_columns, 1).first_byte);
    }
    most = std::max(most, bytes);
  }
  return round_up(most, pattern);
}

ChunkLayout ChunkPlan::lay_out(int chunk_columns) const {
  ChunkLayout layout{stores_, words(chunk_columns), buffer_bytes(chunk_columns)};
  for (std::vector<StagedStore>& stores : layout.stores) {
    int bytes = 0, word = 0;
    for (StagedStore& store : stores) {
      store = placed(store, chunk_columns, bytes);
      store.first_word = word;
      bytes = end_of(store), word += store.columns * store.lines.element_bytes / 8;
    }
  }
  return layout;
}

}  // namespace stiletto::gpu
