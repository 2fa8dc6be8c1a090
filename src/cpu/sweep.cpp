#include "cpu/sweep.h"

#include <algorithm>
#include <atomic>
#include <deque>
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
template <class Real>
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
    const std::int64_t band_height = interpreter_.aim(tile_of(batch, rows, columns));
    const std::int64_t band_runs = sweep_.grid.rows.length() == 1 ? band_height : 1;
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
    const Rows<Real> results = {memory_.data(), pitch};
    Rows<Real> values = interpreter_.output(0);
    if (sweep_.grid.rows.length() > 1 || run == 1) {
      Real* const to = run == 1 ? results.data : results[1];
      const std::int64_t depth = band.region.rows / rows.count;
      for (std::int64_t row = 0; row < rows.count; ++row)
        kernels_.loops<Real>().reduce_down(*sweep_.reduction, values.from(row, 0), depth, band.region.columns,
                                           to + row * pitch);
      values = {to, pitch};
    }
    if (run > 1)
      for (std::int64_t row = 0; row < rows.count; ++row)
        kernels_.loops<Real>().reduce_along(*sweep_.reduction, values[row], band.region.columns, run, results[row]);
    pass_.store(kernels_, 0, {batch, {rows.first, columns.first, rows.count, columns.count}}, results);
  }

  const Kernels& kernels_;
  const Sweep& sweep_;
  const BoundPass& pass_;
  Interpreter<Real> interpreter_;
  std::vector<Real> memory_;
};

// Reduces any number of rows, a run at a time, in a tree. Each level holds the results of runs of the one below.
template <class Real>
class Cascade {
 public:
  Cascade(const RealLoops<Real>& loops, epilogue::Reduction reduction, std::int64_t columns)
      : loops_(loops), reduction_(reduction), columns_(columns), pitch_(round_up(columns, max_lanes)) {
    levels_.emplace_back(pitch_, epilogue::info_of(reduction).identity);
  }

  void add(Rows<Real> values, std::int64_t rows, std::size_t level = 0) {
    if (level == levels_.size()) levels_.emplace_back();
    if (std::ssize(levels_[level]) == longest_row_run * pitch_) carry(level);
    std::vector<Real>& results = levels_[level];
    results.resize(results.size() + pitch_);
    loops_.reduce_down(reduction_, values, rows, columns_, &results[results.size() - pitch_]);
  }

  Rows<Real> finish() {
    for (std::size_t level = 0; level + 1 < levels_.size() || std::ssize(levels_[level]) > pitch_; ++level)
      carry(level);
    return {levels_.back().data(), pitch_};
  }

 private:
  void carry(std::size_t level) {
    add({levels_[level].data(), pitch_}, std::ssize(levels_[level]) / pitch_, level + 1);
    levels_[level].clear();
  }

  const RealLoops<Real>& loops_;
  epilogue::Reduction reduction_;
  std::int64_t columns_, pitch_;
  std::deque<std::vector<Real>> levels_;  // None is empty between calls.
};

// Each thread calls `work` with the graph's kind of number, and with a function that gives it tasks until none is left.
template <class Work>
void share(const Pass& pass, std::int64_t count, std::int64_t values, int threads, const Work& work) {
  std::atomic<std::int64_t> next = 0;
  const auto take = [&] {
    const std::int64_t index = next++;
    return index < count ? std::optional(index) : std::nullopt;
  };
  parallel_for(std::min<std::int64_t>({threads, count, divide_up(values, tile_values)}), [&](std::int64_t) {
    pass.graph.precision == DataType::f64 ? work(double{}, take) : work(float{}, take);
  });
}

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

Sweep Sweep::storing(Pass pass, bool has_rows) {
  const Shape shape = pass.graph.shapes[pass.graph.outputs.front().node];
  const bool transposed =
      !has_rows && works_element_by_element(pass.graph) && should_transpose(shape, pass.outputs.front().storage);
  const Grid grid(transposed ? Shape{shape.columns, shape.rows} : shape, {1, 1});
  return {std::move(pass), grid, {}, has_rows, transposed};
}

void Sweep::run(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings, void* workspace,
                int threads) const {
  const BoundPass bound(pass, contraction, bindings, workspace, has_rows);
  const auto [rows, columns] = grid.results();
  const std::int64_t height = grid.rows.elements_of({0, rows}).count;
  const std::int64_t width = grid.columns.elements_of({0, columns}).count;
  // Both count runs. Those side by side in a tile must be equally long, but for the last.
  const std::int64_t widest = widest_tile(height, bound.crosses_rows(transposed));
  const std::int64_t tile_columns =
      grid.columns.per_block() > 1 ? 1 : std::clamp<std::int64_t>(widest / grid.columns.length(), 1, columns);
  const std::int64_t run_values = tile_columns * grid.columns.length() * grid.rows.length();
  const std::int64_t tile_rows = std::min(divide_up(tile_values, run_values), rows);
  const Shelves shelves(bound.spans(), pass.batch_count, rows, tile_rows, 1);
  const Range all_columns = {0, columns};
  const std::int64_t count = shelves.count() * divide_up(columns, tile_columns);
  const std::int64_t values = shelves.total_rows() * grid.rows.length() * width;

  share(pass, count, values, threads, [&]<class Real>(Real, const auto& take) {
    Sweeper<Real> sweeper(kernels, *this, bound, tile_rows * grid.rows.length());
    // Tiles of the same columns follow each other, since they share a program.
    while (const std::optional<std::int64_t> index = take()) {
      const Shelves::Shelf shelf = shelves[*index % shelves.count()];
      sweeper.finish(shelf.entry, shelf.rows, all_columns.piece(*index / shelves.count() * tile_columns, tile_columns));
    }
  });
}

void GroupSweep::run(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings, void* workspace,
                     int threads) const {
  const BoundPass bound(pass, contraction, bindings, workspace, true);
  std::vector<std::vector<Range>> rows_of(pass.batch_count);
  for (const Span& span : *bound.spans()) rows_of[span.entry].push_back(span.range);
  constexpr std::int64_t tile_columns = cell_values / longest_row_run;
  const Range all_columns = {0, pass.graph.shapes[pass.graph.outputs.front().node].columns};
  const std::int64_t count = pass.batch_count * divide_up(all_columns.count, tile_columns);

  share(pass, count, pass.m * all_columns.count, threads, [&]<class Real>(Real, const auto& take) {
    Interpreter<Real> interpreter(kernels, bound, false, longest_row_run, longest_row_run);
    while (const std::optional<std::int64_t> index = take()) {
      const std::int64_t entry = *index % pass.batch_count;
      const Range columns = all_columns.piece(*index / pass.batch_count * tile_columns, tile_columns);
      Cascade<Real> cascade(kernels.loops<Real>(), reduction, columns.count);
      for (const Range& rows : rows_of[entry])
        for (std::int64_t first = rows.first; first < rows.end(); first += longest_row_run) {
          const Tile band = {entry, Region::of(rows.piece(first, longest_row_run), columns)};
          interpreter.aim(band);
          interpreter.evaluate(band);
          cascade.add(interpreter.output(0), band.region.rows);
        }
      bound.store(kernels, 0, {entry, Region::of({0, 1}, columns)}, cascade.finish());
    }
  });
}

}  // namespace stiletto::cpu
