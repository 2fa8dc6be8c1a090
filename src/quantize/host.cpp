// The passes on the CPU's threads. A task widens a tile that fits the cache to F32, works on it a block's run at a
// time, and narrows it. Those two steps are ordinary transfers, so any strides and the bulk converters come with them.
#include <algorithm>
#include <cmath>
#include <memory>
#include <span>

#include "quantize/job.h"
#include "runtime/threads.h"
#include "tensor/transfer.h"

namespace stiletto::quantization {
namespace {

constexpr i64 tile_elements = 1 << 14, max_tile_columns = 512, task_blocks = 4096;

class Tile {
 public:
  Tile(Place first, i64 rows, i64 columns)
      : first_(first),
        rows_(rows),
        columns_(columns),
        values_(std::make_unique_for_overwrite<float[]>(rows * columns)) {}

  void load(const TensorView& from) { load_window(window_of(from), matrices_of(from).index_of(first_)); }
  void store(const TensorView& to) const { store_window(window_of(to), matrices_of(to).index_of(first_)); }

  // The same for the plain values of `quantized`, which an order spreads beyond the tile.
  void load_values(const TensorView& from, const QuantizedMatrices& quantized) {
    if (quantized.order.data == nullptr) return load(from);
    const Tensor gathered(from.type, {rows_, columns_});
    const int bits = bits_of(from.type);
    for_each_value(from, quantized, [&](i64 own, i64 index) {
      store_code(bits, gathered.view().data, own, load_code(bits, from.data, index));
    });
    load_window(gathered, 0);
  }

  void store_values(const TensorView& to, const QuantizedMatrices& quantized) const {
    if (quantized.order.data == nullptr) return store(to);
    const Tensor rounded(to.type, {rows_, columns_});
    const int bits = bits_of(to.type);
    store_window(rounded, 0);
    for_each_value(to, quantized, [&](i64 own, i64 index) {
      store_code_atomically(bits, to.data, index, load_code(bits, rounded.view().data, own));
    });
  }

  // Calls visit(block, values) for each part of a row that lies in one block.
  template <class Visit>
  void for_each_run(const QuantizedMatrices& quantized, Visit visit) {
    const i64 first_length = quantized.block_columns - first_.column % quantized.block_columns;
    for (i64 row = 0; row < rows_; ++row) {
      Place block = quantized.block_of({first_.entry, first_.row + row, first_.column});
      for (i64 column = 0; column < columns_; ++block.column) {
        const i64 length = std::min(columns_ - column, column == 0 ? first_length : quantized.block_columns);
        visit(block, std::span(&values_[row * columns_ + column], length));
        column += length;
      }
    }
  }

 private:
  void load_window(const TensorView& from, i64 start) {
    const Transfer transfer = Transfer::converting(from.type, DataType::f32);
    for (Walk walk : transfer.walks(from, own_view())) {
      walk.first.from += start;
      transfer_on_host(transfer, from.data, values_.get(), walk);
    }
  }

  void store_window(const TensorView& to, i64 start) const {
    const Transfer transfer = Transfer::converting(DataType::f32, to.type);
    for (Walk walk : transfer.walks(own_view(), to)) {
      walk.first.to += start;
      transfer_on_host(transfer, values_.get(), to.data, walk);
    }
  }

  // Calls visit(index in the tile, index in `plain`) for each element.
  template <class Visit>
  void for_each_value(const TensorView& plain, const QuantizedMatrices& quantized, Visit visit) const {
    const Matrices matrices = matrices_of(plain);
    for (i64 row = 0; row < rows_; ++row)
      for (i64 column = 0; column < columns_; ++column) {
        const Place stored = {first_.entry, first_.row + row, first_.column + column};
        visit(row * columns_ + column, matrices.index_of(quantized.place_of_value(stored)));
      }
  }

  TensorView own_view() const { return packed_view(values_.get(), DataType::f32, {rows_, columns_}); }

  // It starts where the view does, because the tile may start inside a byte.
  TensorView window_of(const TensorView& view) const {
    return {view.data, view.type, {rows_, columns_}, {view.strides[-2], view.strides[-1]}};
  }

  Place first_;
  i64 rows_, columns_;
  std::unique_ptr<float[]> values_;
};

// Range::add for each value, but on the bits, which compilers vectorise.
Range range_of(std::span<const float> values, bool by_side) {
  const auto magnitude_of = [](float value) { return static_cast<int>(word_of(value) & nan_word); };
  int above = 0, below = 0;
  if (by_side) {
    for (const float value : values) {
      const int magnitude = magnitude_of(value), below_mask = -static_cast<int>(value < 0);
      above = std::max(above, magnitude & ~below_mask);
      below = std::max(below, magnitude & below_mask);
    }
  } else {
    for (const float value : values) above = std::max(above, magnitude_of(value));
  }
  return {float_of(above), float_of(below)};
}

// This and the next are flattened, since the general rounding is cheap only once it knows that one side is F32.
[[gnu::flatten]] void run_on_blocks(const Recipe recipe, const PassArguments& arguments, i64 first, i64 end) {
  for (i64 block = first; block < end; ++block) visit_block(recipe, arguments, block);
}

[[gnu::flatten]] void run_on_tile(const Job& job, const PassArguments& arguments, Tile tile) {
  const Recipe recipe = job.recipe();
  const QuantizedMatrices& quantized = arguments.quantized;
  if (arguments.pass == Pass::store_values) {
    tile.load(job.quantized.data);
  } else {
    tile.load_values(job.values, quantized);
  }
  if (arguments.pass == Pass::measure_ranges) {
    tile.for_each_run(quantized, [&](Place block, std::span<float> values) {
      merge_range(arguments, quantized.blocks.position_of(block), range_of(values, recipe.has_zero_points()));
    });
  } else if (arguments.pass == Pass::store_codes) {
    tile.for_each_run(quantized, [&](Place block, std::span<float> values) {
      const Scaling scaling = quantized.load_scaling(recipe, block);
      const float divisor = scaling.divisor();
      const float addend = recipe.has_zero_points() ? scaling.zero_point : -0.0F;  // Adding +0 would change -0.
      for (float& value : values) value = value / divisor + addend;
    });
    tile.store(job.quantized.data);
  } else {
    tile.for_each_run(quantized, [&](Place block, std::span<float> values) {
      const Scaling scaling = quantized.load_scaling(recipe, block);
      for (float& value : values) {
        const float product = (value - scaling.zero_point) * scaling.scale;
        value = std::isnan(product) ? float_of(nan_word) : product;  // A store to F32 would keep this CPU's own NaN.
      }
    });
    tile.store_values(job.values, quantized);
  }
}

}  // namespace

void run_on_host(const Job& job, const PassArguments& arguments) {
  // Transposing each tile costs less than runs of one element. All passes turn alike, so their ranges agree.
  if (job.quantized.block.columns == 1 && job.quantized.block.rows > 1) {
    Job turned = job;
    turned.values = job.values.transposed();
    turned.quantized = job.quantized.transposed();
    return run_on_host(turned, turned.arguments(arguments.pass, arguments.ranges));
  }
  if (visits_blocks(arguments.pass)) {
    const Recipe recipe = job.recipe();
    const i64 count = arguments.quantized.blocks.count();
    return parallel_for(divide_up(count, task_blocks), [&](i64 task) {
      run_on_blocks(recipe, arguments, task * task_blocks, std::min(count, (task + 1) * task_blocks));
    });
  }
  const Place shape = arguments.quantized.shape;
  const i64 columns = std::min(shape.column, max_tile_columns), rows = tile_elements / columns;
  const Place tiles = {shape.entry, divide_up(shape.row, rows), divide_up(shape.column, columns)};
  parallel_for(tiles.count(), [&](i64 position) {
    const Place tile = tiles.at(position), first = {tile.entry, tile.row * rows, tile.column * columns};
    run_on_tile(job, arguments,
                Tile(first, std::min(rows, shape.row - first.row), std::min(columns, shape.column - first.column)));
  });
}

}  // namespace stiletto::quantization
