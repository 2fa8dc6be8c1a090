#include "cpu/operand.h"

#include <algorithm>
#include <utility>

#include "cpu/windows.h"
#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

// So many rows are still in the L1 cache when they are scaled.
constexpr std::int64_t scaled_rows = 16;

// Combines each value of a strip with that of its block.
template <class Real>
void apply_blocks(const Kernels& kernels, epilogue::Primitive primitive, const Blocks& blocks, const Region& strip,
                  Rows<Real> values) {
  alignas(64) Real compact_memory[scaled_rows * max_value_columns], spread_memory[scaled_rows * max_value_columns];
  const Rows<Real> compact = {compact_memory, max_value_columns};
  const Rows<Real> spread = blocks.columns == 1 ? compact : Rows<Real>{spread_memory, max_value_columns};
  const Range rows = blocks_of(strip.row_range(), blocks.rows);
  const Range columns = blocks_of(strip.column_range(), blocks.columns);
  read(kernels, blocks.values, Region::of(rows, columns), compact);

  const std::int64_t first_run = blocks.columns - strip.column % blocks.columns;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    for (std::int64_t block = 0, done = 0; blocks.columns > 1 && done < strip.columns; ++block) {
      const std::int64_t run = std::min(block == 0 ? first_run : blocks.columns, strip.columns - done);
      repeat(compact[row][block], run, spread[row] + done);
      done += run;
    }
    std::fill(spread[row] + strip.columns, spread[row] + round_up(strip.columns, max_lanes), Real{0});
  }

  for (std::int64_t done = 0; done < strip.rows;) {
    const std::int64_t row = strip.row + done;
    const std::int64_t count =
        std::min(strip.rows - done, blocks.rows == 1 ? scaled_rows : blocks.rows - row % blocks.rows);
    const Lanes<Real> of_blocks = {spread[row / blocks.rows - rows.first], blocks.rows == 1 ? spread.pitch : 0};
    kernels.loops<Real>().apply(primitive, {{{values[done], values.pitch}, of_blocks}}, count, strip.columns,
                                values.from(done, 0));
    done += count;
  }
}

template <class Real>
void read_stored(const Kernels& kernels, const Factor& from, const Region& region, Rows<Real> to) {
  // Contiguous columns want longer runs than a strip has.
  const bool is_read_at_once = from.elements.column_stride != 1;
  if (is_read_at_once) read(kernels, from.elements, region, to);
  for (std::int64_t done = 0; done < region.rows; done += scaled_rows) {
    const Region strip = Region::of(region.row_range().piece(region.row + done, scaled_rows), region.column_range());
    const Rows<Real> values = to.from(done, 0);
    if (!is_read_at_once) read(kernels, from.elements, strip, values);
    if (from.zero_points) apply_blocks(kernels, epilogue::Primitive::subtract, *from.zero_points, strip, values);
    if (from.scales) apply_blocks(kernels, epilogue::Primitive::multiply, *from.scales, strip, values);
  }
}

}  // namespace

bool Factor::runs_down_columns() const {
  return windows ? runs_along_pixels(*windows) != windows->pixels_run_along_k : elements.runs_down_columns();
}

Factor Factor::transposed() const {
  const auto turned = [](const std::optional<Blocks>& blocks) {
    return blocks ? std::optional(blocks->transposed()) : std::nullopt;
  };
  Factor result = {elements.transposed(), turned(scales), turned(zero_points), {}, nonzero.transposed(), windows};
  if (result.windows) result.windows->pixels_run_along_k = !result.windows->pixels_run_along_k;
  return result;
}

template <class Real>
void read_values(const Kernels& kernels, const Factor& from, const Region& region, Rows<Real> to) {
  if (from.windows) return read_windows(kernels, from.elements, *from.windows, region, to);
  if (!from.gather) return read_stored(kernels, from, region, to);
  for (std::int64_t row = 0; row < region.rows; ++row) {
    if (const std::optional<std::int64_t> stored = (*from.gather)[region.row + row]) {
      read_stored(kernels, from, {*stored, region.column, 1, region.columns}, to.from(row, 0));
    } else {
      repeat(Real{0}, region.columns, to[row]);
    }
  }
}

template void read_values(const Kernels&, const Factor&, const Region&, Rows<float>);
template void read_values(const Kernels&, const Factor&, const Region&, Rows<double>);

Operands::Operands(const Contraction& contraction, const Bindings& bindings)
    : contraction_(contraction), bindings_(bindings) {
  if (!contraction.groups || contraction.groups->divides_rows()) return;
  Start a, b;
  for (const Span& span : read_spans(*contraction.groups, bindings.groups, contraction.batch_count, contraction.k)) {
    const std::int64_t depth = span.range.count;
    depth_groups_.push_back({depth, a, b});
    const auto count = [&](const std::optional<Scales>& blocks) {
      return blocks && blocks->block_depth != Block::whole ? divide_up(depth, blocks->block_depth) : 0;
    };
    const auto after = [&](const Start& start, const Source& source) {
      return Start{start.elements + depth, start.scales + count(source.scales),
                   start.zero_points + count(source.zero_points)};
    };
    a = after(a, contraction.a);
    b = after(b, contraction.b);
  }
}

Factor Operands::factor_of(const Source& source, const Bindings::Operand& pointers, std::int64_t entry, Start start) {
  const auto matrix_of = [&](const Storage& storage, const void* data, std::int64_t first_column) {
    Matrix matrix = Matrix::entry(storage, data, entry);
    matrix.first = matrix.offset(0, first_column);
    return matrix;
  };
  const auto blocks_at = [&](const std::optional<Scales>& blocks, const void* data, std::int64_t first_column) {
    if (!blocks) return std::optional<Blocks>();
    return std::optional(
        Blocks{matrix_of(blocks->storage, data, first_column), blocks->block_rows, blocks->block_depth});
  };
  Factor factor = {matrix_of(source.storage, pointers.data, start.elements),
                   blocks_at(source.scales, pointers.scales, start.scales),
                   blocks_at(source.zero_points, pointers.zero_points, start.zero_points)};
  if (source.form.structure == Structure::triangular || source.form.structure == Structure::unit_triangular)
    factor.nonzero = {source.form.triangle, source.row_shift, source.depth_shift};
  factor.windows = source.windows;
  return factor;
}

Factors Operands::of(std::int64_t entry, bool transposed) const {
  const Group group = depth_groups_.empty() ? Group{contraction_.k} : depth_groups_[entry];
  Factors factors = {factor_of(contraction_.a, bindings_.a, entry, group.a),
                     factor_of(contraction_.b, bindings_.b, entry, group.b), group.depth};
  if (contraction_.gather) factors.left.gather = {*contraction_.gather, bindings_.gather};
  if (contraction_.a.windows)
    factors.right.windows = windows_of_filter(contraction_.b, contraction_.n, *contraction_.a.windows);
  if (transposed) std::swap(factors.left, factors.right);
  return factors;
}

}  // namespace stiletto::cpu
