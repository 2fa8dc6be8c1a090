#include "cpu/packing.h"

#include <algorithm>
#include <cstring>

#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

static_assert(block_depth <= max_block_columns);

// The scale of each of the region's columns, in one row of blocks.
void read_scales(const Kernels& kernels, const ScaledMatrix& from, std::int64_t block_row, const Region& region,
                 float* to) {
  if (from.block_columns == 1) return read(kernels, *from.scales, {block_row, region.column, 1, region.columns}, {to});
  for (std::int64_t done = 0; done < region.columns;) {
    const std::int64_t column = region.column + done;
    const std::int64_t run = std::min(region.columns - done, from.block_columns - column % from.block_columns);
    float scale = 0;
    read(kernels, *from.scales, {block_row, column / from.block_columns, 1, 1}, {&scale});
    repeat(scale, run, to + done);
    done += run;
  }
}

// Each row of `to` must have room for whole vectors.
void read_scaled(const Kernels& kernels, const ScaledMatrix& from, const Region& region, FloatRows to) {
  read(kernels, from.elements, region, to);
  if (!from.scales) return;
  alignas(64) float scales[max_block_columns] = {};
  for (std::int64_t done = 0; done < region.rows;) {
    const std::int64_t row = region.row + done;
    const std::int64_t end = done + std::min(region.rows - done, from.block_rows - row % from.block_rows);
    read_scales(kernels, from, row / from.block_rows, region, scales);
    for (; done < end; ++done)
      kernels.apply(epilogue::Primitive::multiply, {{{to[done]}, {scales}}}, 1, region.columns, to.from(done, 0));
  }
}

}  // namespace

ScaledMatrix ScaledMatrix::entry(const Source& source, const Bindings::Operand& operand, std::int64_t batch) {
  const Matrix elements = Matrix::entry(source.storage, operand.data, batch);
  if (!source.scales) return {elements};
  return {elements, Matrix::entry(source.scales->storage, operand.scales, batch), source.scales->block_rows,
          source.scales->block_depth};
}

ScaledMatrix ScaledMatrix::transposed() const {
  return {elements.transposed(), scales ? std::optional(scales->transposed()) : std::nullopt, block_columns,
          block_rows};
}

void pack_rows(const Kernels& kernels, const ScaledMatrix& from, const Region& region, float* to) {
  // In bands, so that a row is still in the L1 cache when it is scaled. Contiguous columns want longer runs than that.
  const std::int64_t band = from.elements.column_stride == 1 ? 16 : region.rows;
  for (std::int64_t row = 0; row < region.rows; row += band)
    read_scaled(kernels, from, {region.row + row, region.column, std::min(band, region.rows - row), region.columns},
                {to + row * packed_row_pitch, packed_row_pitch});
}

void pack_panels(const Kernels& kernels, const ScaledMatrix& from, const Region& region, float* to) {
  const std::int64_t width = kernels.panel_columns, panel_size = region.rows * width;
  if (region.columns % width != 0) std::fill_n(to + region.columns / width * panel_size, panel_size, 0.0f);

  // Either way, memory is read along its contiguous axis, into a strip that fits the L1 cache.
  constexpr std::int64_t strip_rows = 2 * max_lanes;
  alignas(64) float strip_data[strip_rows * packed_row_pitch];
  const FloatRows strip = {strip_data, packed_row_pitch};
  const auto read_strip = [&](const ScaledMatrix& matrix, const Region& part) {
    for (std::int64_t row = 0; row < part.rows; ++row)
      std::fill(strip[row] + part.columns, strip[row] + round_up(part.columns, 2 * max_lanes), 0.0f);
    read_scaled(kernels, matrix, part, strip);
  };

  if (from.elements.column_stride != 1) {
    const ScaledMatrix transposed = from.transposed();
    for (std::int64_t column = 0; column < region.columns; column += width, to += panel_size) {
      const std::int64_t columns = std::min(width, region.columns - column);
      read_strip(transposed, {region.column + column, region.row, columns, region.rows});
      kernels.transpose(strip, columns, region.rows, {to, width});
    }
    return;
  }
  for (std::int64_t row = 0; row < region.rows; row += strip_rows) {
    const std::int64_t rows = std::min(strip_rows, region.rows - row);
    read_strip(from, {region.row + row, region.column, rows, region.columns});
    for (std::int64_t column = 0; column < region.columns; column += width)
      for (std::int64_t done = 0; done < rows; ++done)
        std::memcpy(to + column * region.rows + (row + done) * width, strip[done] + column, width * sizeof(float));
  }
}

}  // namespace stiletto::cpu
