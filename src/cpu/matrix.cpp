#include "cpu/matrix.h"

#include <algorithm>

#include "numeric/bulk.h"
#include "numeric/conversion.h"

namespace stiletto::cpu {
namespace {

// A matrix whose columns are contiguous is converted column by column, and transposed in pieces that fit the L1 cache.
constexpr std::int64_t piece_rows = 256, piece_columns = 16;

// Calls visit(piece, columns) with each piece, placed relative to the region, and with room for its columns.
template <class Visit>
void for_each_piece(const Region& region, Visit visit) {
  constexpr std::int64_t pitch = piece_rows + max_lanes;
  alignas(64) float columns[piece_columns * pitch];
  for (std::int64_t column = 0; column < region.columns; column += piece_columns)
    for (std::int64_t row = 0; row < region.rows; row += piece_rows)
      visit(Region{row, column, std::min(piece_rows, region.rows - row),
                   std::min(piece_columns, region.columns - column)},
            FloatRows{columns, pitch});
}

Region within(const Region& region, const Region& piece) {
  return {region.row + piece.row, region.column + piece.column, piece.rows, piece.columns};
}

void read_rows(const Matrix& from, const Region& region, FloatRows to) {
  for (std::int64_t row = 0; row < region.rows; ++row) {
    const std::int64_t first = from.offset(region.row + row, region.column);
    if (from.column_stride == 1) {
      widen(from.type, from.data, first, region.columns, to[row]);
    } else if (from.column_stride == 0) {
      widen(from.type, from.data, first, 1, to[row]);
      repeat(to[row][0], region.columns, to[row]);
    } else {
      for (std::int64_t column = 0; column < region.columns; ++column)
        widen(from.type, from.data, first + column * from.column_stride, 1, to[row] + column);
    }
  }
}

void write_rows(FloatRows from, const Matrix& to, const Region& region) {
  void* data = const_cast<void*>(to.data);
  const ConversionPlan plan = plan_conversion(DataType::f32, to.type);
  const std::int64_t run = to.column_stride == 1 ? region.columns : 1;
  for (std::int64_t row = 0; row < region.rows; ++row)
    for (std::int64_t column = 0; column < region.columns; column += run)
      convert_run(plan, from[row], column, data, to.offset(region.row + row, region.column + column), run);
}

}  // namespace

void read(const Kernels& kernels, const Matrix& from, const Region& region, FloatRows to) {
  if (!from.runs_down_columns()) return read_rows(from, region, to);
  for_each_piece(region, [&](const Region& piece, FloatRows columns) {
    read_rows(from.transposed(), within(region, piece).transposed(), columns);
    kernels.transpose(columns, piece.columns, piece.rows, to.from(piece.row, piece.column));
  });
}

void write(const Kernels& kernels, FloatRows from, const Matrix& to, const Region& region) {
  if (!to.runs_down_columns()) return write_rows(from, to, region);
  for_each_piece(region, [&](const Region& piece, FloatRows columns) {
    kernels.transpose(from.from(piece.row, piece.column), piece.rows, piece.columns, columns);
    write_rows(columns, to.transposed(), within(region, piece).transposed());
  });
}

void repeat(float value, std::int64_t count, float* to) {
  // At -O2, compilers vectorise only loops of a known length.
  for (; count >= max_lanes; count -= max_lanes) to = std::fill_n(to, max_lanes, value);
  std::fill_n(to, count, value);
}

}  // namespace stiletto::cpu
