// The result is cut into tiles, and each thread takes the next until none are left:
//
//   for each block of K:  pack A's rows and B's panels;  for each few rows, for each panel:  multiply in registers
//   epilogue, store
//
// A tile's sums belong to one thread from start to end, so threads share nothing and never wait for each other. The few
// rows of A stay in the L1 cache while B's panels stream from L2.
#include "cpu/product.h"

#include <algorithm>
#include <atomic>
#include <memory>

#include "cpu/interpreter.h"
#include "cpu/packing.h"
#include "runtime/integers.cuh"
#include "runtime/memory.h"
#include "runtime/threads.h"

namespace stiletto::cpu {
namespace {

static_assert(max_tile_columns <= max_block_columns);

// A multiple of every target's panel_columns, and of its panel_rows.
constexpr std::int64_t column_unit = 2 * max_lanes, row_unit = 12;

// Waking a thread takes about as long as this many multiply-adds.
constexpr double least_work_per_thread = 1 << 19;

int useful_threads(const Contraction& contraction, int threads) {
  // Packing, the epilogue and half-empty registers make a short axis cost more than its length says.
  const auto cost = [](std::int64_t length) { return static_cast<double>(length) + 8; };
  const double work =
      static_cast<double>(contraction.batch_count) * cost(contraction.m) * cost(contraction.n) * cost(contraction.k);
  return static_cast<int>(std::clamp<double>(work / least_work_per_thread, 1, threads));
}

class Tiling {
 public:
  Tiling(const Contraction& contraction, bool transposed, int threads)
      : transposed_(transposed),
        batch_count_(contraction.batch_count),
        rows_(transposed_ ? contraction.n : contraction.m),
        columns_(transposed_ ? contraction.m : contraction.n),
        tile_rows_(even_part(rows_, max_tile_rows, row_unit)),
        tile_columns_(even_part(columns_, max_tile_columns, column_unit)) {
    // Halve the tiles while too much of the last round would leave threads idle.
    while (count() * 8 < round_up(count(), threads) * 7) {
      if (tile_rows_ > std::max(tile_columns_, row_unit)) {
        tile_rows_ = even_part(rows_, tile_rows_ / 2, row_unit);
      } else if (tile_columns_ > column_unit) {
        tile_columns_ = even_part(columns_, tile_columns_ / 2, column_unit);
      } else {
        break;
      }
    }
  }

  std::int64_t tile_rows() const { return tile_rows_; }
  std::int64_t tile_columns() const { return tile_columns_; }
  std::int64_t count() const { return batch_count_ * down() * across(); }

  Tile operator[](std::int64_t index) const {
    const std::int64_t row = index / across() % down() * tile_rows_, column = index % across() * tile_columns_;
    return {index / across() / down(),
            {row, column, std::min(tile_rows_, rows_ - row), std::min(tile_columns_, columns_ - column)},
            transposed_};
  }

 private:
  // The size of the fewest equal parts of at most `limit`, in whole units.
  static std::int64_t even_part(std::int64_t length, std::int64_t limit, std::int64_t unit) {
    return round_up(divide_up(length, divide_up(length, limit)), unit);
  }
  std::int64_t down() const { return divide_up(rows_, tile_rows_); }
  std::int64_t across() const { return divide_up(columns_, tile_columns_); }

  bool transposed_;
  std::int64_t batch_count_, rows_, columns_, tile_rows_, tile_columns_;
};

// One thread's buffers, and its way from the operands to a tile's sums.
class Multiplier {
 public:
  Multiplier(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings, const Tiling& tiling)
      : kernels_(kernels), contraction_(contraction), bindings_(bindings) {
    const std::int64_t sums = tiling.tile_rows() * tiling.tile_columns();
    const std::int64_t rows = tiling.tile_rows() * packed_row_pitch;
    const std::int64_t panels = tiling.tile_columns() * std::min<std::int64_t>(contraction.k, block_depth);
    memory_ = allocate(Device::host(), (sums + rows + panels) * sizeof(float));
    sums_ = static_cast<float*>(memory_.get());
    rows_ = sums_ + sums;
    panels_ = rows_ + rows;
    // This is the answer when K is 0. It also keeps subnormal litter, which is slow, out of the padding.
    std::fill_n(sums_, sums + rows, 0.0f);
  }

  FloatRows multiply(const Tile& tile) {
    ScaledMatrix a = ScaledMatrix::entry(contraction_.a, bindings_.a, tile.batch);
    ScaledMatrix b = ScaledMatrix::entry(contraction_.b, bindings_.b, tile.batch);
    if (tile.transposed) std::swap(a, b);
    const Region& region = tile.region;
    const FloatRows sums = {sums_, round_up(region.columns, std::max(max_lanes, kernels_.panel_columns))};

    for (std::int64_t start = 0; start < contraction_.k; start += block_depth) {
      const int depth = static_cast<int>(std::min<std::int64_t>(block_depth, contraction_.k - start));
      pack_rows(kernels_, a, {region.row, start, region.rows, depth}, rows_);
      pack_panels(kernels_, b.transposed(), {start, region.column, depth, region.columns}, panels_);
      for (std::int64_t row = 0; row < region.rows; row += kernels_.panel_rows) {
        const int rows = static_cast<int>(std::min<std::int64_t>(kernels_.panel_rows, region.rows - row));
        for (std::int64_t column = 0; column < region.columns; column += kernels_.panel_columns)
          kernels_.multiply(rows, depth, rows_ + row * packed_row_pitch, panels_ + column * depth,
                            sums.from(row, column), start > 0);
      }
    }
    return sums;
  }

 private:
  const Kernels& kernels_;
  const Contraction& contraction_;
  const Bindings& bindings_;
  std::shared_ptr<void> memory_;
  float *sums_, *rows_, *panels_;
};

}  // namespace

void multiply(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
              const BoundPass& epilogue, int threads) {
  if (contraction.m == 0 || contraction.n == 0) return;
  threads = useful_threads(contraction, threads);
  const bool transposed = should_transpose({contraction.m, contraction.n}, epilogue.first_output());
  const Tiling tiling(contraction, transposed, threads);
  std::atomic<std::int64_t> next = 0;
  parallel_for(std::min<std::int64_t>(threads, tiling.count()), [&](std::int64_t) {
    if (next >= tiling.count()) return;
    Multiplier multiplier(kernels, contraction, bindings, tiling);
    Interpreter interpreter(kernels, epilogue, transposed, tiling.tile_rows());
    for (std::int64_t index = next++; index < tiling.count(); index = next++) {
      const Tile tile = tiling[index];
      interpreter.finish(tile, multiplier.multiply(tile));
    }
  });
}

}  // namespace stiletto::cpu
