#include "cpu/sweep.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "cpu/interpreter.h"
#include "runtime/integers.cuh"
#include "runtime/threads.h"

namespace stiletto::cpu {
namespace {

using epilogue::Shape;

// A cell of a reduction is evaluated at once, and should fit the cache.
constexpr std::int64_t longest_row_run = 16, cell_values = 4096;

// Worth waking a thread for, or making a program.
constexpr std::int64_t tile_values = 1 << 15;

// Long rows let the processor prefetch, but a band must stay in the cache. Each width is a multiple of 8, so that the
// tiles of packed outputs start on whole bytes.
std::int64_t widest_tile(std::int64_t height, bool crosses_rows) {
  if (height < 4) return 8192;
  return crosses_rows ? 512 : 2048;
}

// A thread's way through the tiles of one sweep.
class Sweeper {
 public:
  Sweeper(const Kernels& kernels, const Sweep& sweep, const BoundPass& pass, std::int64_t tile_rows)
      : kernels_(kernels),
        sweep_(sweep),
        pass_(pass),
        interpreter_(kernels, pass, sweep.transposed, tile_rows, sweep.grid.rows.length()) {}

  // The ranges count runs.
  void finish(std::int64_t batch, Range rows, Range columns) {
    if (!sweep_.reduction) return interpreter_.finish(tile_of(batch, rows, columns));
    const std::int64_t band_rows = interpreter_.aim(tile_of(batch, rows, columns));
    const std::int64_t band_runs = sweep_.grid.rows.length() == 1 ? band_rows : 1;
    for (std::int64_t first = rows.first; first < rows.end(); first += band_runs)
      reduce_band(batch, {first, std::min(band_runs, rows.end() - first)}, columns);
  }

 private:
  Tile tile_of(std::int64_t batch, Range row_runs, Range column_runs) const {
    const Range rows = sweep_.grid.rows.elements_of(row_runs), columns = sweep_.grid.columns.elements_of(column_runs);
    return {batch, {rows.first, columns.first, rows.count, columns.count}, sweep_.transposed};
  }

  // It has one run of rows, or several of one row each.
  void reduce_band(std::int64_t batch, Range rows, Range columns) {
    const Tile band = tile_of(batch, rows, columns);
    interpreter_.evaluate(band);
    const std::int64_t pitch = round_up(band.region.columns, max_lanes), run = sweep_.grid.columns.length();
    memory_.resize(std::max<std::size_t>(memory_.size(), (rows.count + 1) * pitch + max_lanes));
    const FloatRows results = {memory_.data(), pitch};
    FloatRows values = interpreter_.output(0);
    if (sweep_.grid.rows.length() > 1 || run == 1) {
      float* const to = run == 1 ? results.data : results[1];
      const std::int64_t depth = band.region.rows / rows.count;
      for (std::int64_t row = 0; row < rows.count; ++row)
        kernels_.reduce_down(*sweep_.reduction, values.from(row, 0), depth, band.region.columns, to + row * pitch);
      values = {to, pitch};
    }
    if (run > 1)
      for (std::int64_t row = 0; row < rows.count; ++row)
        kernels_.reduce_along(*sweep_.reduction, values[row], band.region.columns, run, results[row]);
    pass_.store(kernels_, 0, {batch, {rows.first, columns.first, rows.count, columns.count}}, results);
  }

  const Kernels& kernels_;
  const Sweep& sweep_;
  const BoundPass& pass_;
  Interpreter interpreter_;
  std::vector<float> memory_;
};

}  // namespace

Runs::Runs(std::int64_t length, std::int64_t block, std::int64_t longest_run)
    : length_(length),
      block_(std::min(block, length)),
      run_(std::min(block_, longest_run)),
      per_block_(divide_up(block_, run_)),
      count_(length / block_ * per_block_ + divide_up(length % block_, run_)) {}

std::int64_t Runs::start(std::int64_t run) const {
  return run == count_ ? length_ : run / per_block_ * block_ + run % per_block_ * run_;
}

Grid::Grid(Shape shape, Block block)
    : rows(shape.rows, block.rows, longest_row_run),
      columns(shape.columns, block.columns, rows.length() == 1 ? cell_values : cell_values / longest_row_run) {}

Sweep Sweep::storing(Pass pass) {
  const Shape shape = pass.graph.shapes[pass.graph.outputs.front().node];
  const bool transposed = works_element_by_element(pass.graph) && should_transpose(shape, pass.outputs.front().storage);
  return {std::move(pass), Grid(transposed ? Shape{shape.columns, shape.rows} : shape, {1, 1}), {}, transposed};
}

void Sweep::run(const Kernels& kernels, const Bindings& bindings, void* workspace, int threads) const {
  const BoundPass bound(pass, bindings, workspace);
  const auto [rows, columns] = grid.results();
  const std::int64_t height = grid.rows.elements_of({0, rows}).count;
  const std::int64_t width = grid.columns.elements_of({0, columns}).count;
  // Both count runs. Those side by side in a tile must be equally long, but for the last.
  const std::int64_t widest = widest_tile(height, bound.crosses_rows(transposed));
  const std::int64_t tile_columns =
      grid.columns.per_block() > 1 ? 1 : std::clamp<std::int64_t>(widest / grid.columns.length(), 1, columns);
  const std::int64_t run_values = tile_columns * grid.columns.length() * grid.rows.length();
  const std::int64_t tile_rows = std::min(divide_up(tile_values, run_values), rows);
  const std::int64_t down = divide_up(rows, tile_rows), across = divide_up(columns, tile_columns);
  const std::int64_t count = pass.batch_count * down * across;

  std::atomic<std::int64_t> next = 0;
  const std::int64_t useful_threads = std::min(count, divide_up(pass.batch_count * height * width, tile_values));
  parallel_for(std::min<std::int64_t>(threads, useful_threads), [&](std::int64_t) {
    Sweeper sweeper(kernels, *this, bound, tile_rows * grid.rows.length());
    // Tiles of the same columns follow each other, since they share a program.
    for (std::int64_t index = next++; index < count; index = next++) {
      const std::int64_t row = index % down * tile_rows, column = index / down / pass.batch_count * tile_columns;
      sweeper.finish(index / down % pass.batch_count, {row, std::min(tile_rows, grid.rows.count() - row)},
                     {column, std::min(tile_columns, grid.columns.count() - column)});
    }
  });
}

}  // namespace stiletto::cpu
