#include "cpu/matrix.h"

#include <array>
#include <cmath>
#include <limits>

#include "numeric/bulk.h"
#include "numeric/codes.cuh"
#include "numeric/conversion.h"
#include "numeric/scalar.h"

namespace stiletto::cpu {
namespace {

// A matrix whose columns are contiguous is converted column by column, and transposed in pieces that fit the L1 cache.
constexpr std::int64_t piece_rows = 256, piece_columns = 16;

// Calls visit(piece, columns) with each piece, placed relative to the region, and with room for its columns.
template <class Real, class Visit>
void for_each_piece(const Region& region, Visit visit) {
  constexpr std::int64_t pitch = piece_rows + max_lanes;
  alignas(64) Real columns[piece_columns * pitch];
  for (std::int64_t column = 0; column < region.columns; column += piece_columns)
    for (std::int64_t row = 0; row < region.rows; row += piece_rows)
      visit(Region{row, column, std::min(piece_rows, region.rows - row),
                   std::min(piece_columns, region.columns - column)},
            Rows<Real>{columns, pitch});
}

Region within(const Region& region, const Region& piece) {
  return {region.row + piece.row, region.column + piece.column, piece.rows, piece.columns};
}

template <class Real>
void read_rows(const Matrix& from, const Region& region, Rows<Real> to) {
  for (std::int64_t row = 0; row < region.rows; ++row) {
    const std::int64_t first = from.offset(region.row + row, region.column);
    if (from.column_stride == 1) {
      read_run(from.type, from.data, first, region.columns, to[row]);
    } else if (from.column_stride == 0) {
      read_run(from.type, from.data, first, 1, to[row]);
      repeat(to[row][0], region.columns, to[row]);
    } else {
      for (std::int64_t column = 0; column < region.columns; ++column)
        read_run(from.type, from.data, first + column * from.column_stride, 1, to[row] + column);
    }
  }
}

// The output of exact integer sums, for which `convert_run` would go code by code.
void write_s32(const double* from, std::int64_t count, void* to, std::int64_t first) {
  using Limits = std::numeric_limits<std::int32_t>;
  constexpr double rounder = 0x1.8p52;  // Adding it leaves no fraction.
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = std::isnan(from[i]) ? 0 : std::clamp<double>(from[i], Limits::min(), Limits::max());
    store_word(to, first + i, static_cast<std::int32_t>(value + rounder - rounder));
  }
}

template <class Real>
void write_rows(Rows<Real> from, const Matrix& to, const Region& region) {
  void* data = const_cast<void*>(to.data);
  const ConversionPlan plan = plan_conversion(type_of<Real>, to.type);
  const std::int64_t run = to.column_stride == 1 ? region.columns : 1;
  for (std::int64_t row = 0; row < region.rows; ++row)
    for (std::int64_t column = 0; column < region.columns; column += run) {
      const std::int64_t first = to.offset(region.row + row, region.column + column);
      if constexpr (type_of<Real> == DataType::f64) {
        if (to.type == DataType::s32) {
          write_s32(from[row] + column, run, data, first);
          continue;
        }
      }
      convert_run(plan, from[row], column, data, first, run);
    }
}

// Scales of 8 bits have no vector loop, but come as often as every 16th weight.
template <DataType type>
void look_up(const void* from, std::int64_t first, std::int64_t count, float* to) {
  static const std::array<float, 256> values = [] {
    std::array<float, 256> all{};
    for (std::size_t code = 0; code < all.size(); ++code) all[code] = static_cast<float>(decode(type, code));
    return all;
  }();
  for (std::int64_t i = 0; i < count; ++i) to[i] = values[load_word<u8>(from, first + i)];
}

}  // namespace

void read_run(DataType type, const void* from, std::int64_t first, std::int64_t count, float* to) {
  if (type == DataType::ue8m0) return look_up<DataType::ue8m0>(from, first, count, to);
  if (type == DataType::ue4m3) return look_up<DataType::ue4m3>(from, first, count, to);
  widen(type, from, first, count, to);
}

void read_run(DataType type, const void* from, std::int64_t first, std::int64_t count, double* to) {
  if (type == DataType::s32) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = load_word<std::int32_t>(from, first + i);
  } else if (type == DataType::f32 || type == DataType::tf32 || bits_of(type) <= 16) {
    float exact[piece_rows];
    for (std::int64_t done = 0; done < count; done += piece_rows) {
      const std::int64_t size = std::min(piece_rows, count - done);
      read_run(type, from, first + done, size, exact);
      std::copy_n(exact, size, to + done);
    }
  } else {
    convert_run(plan_conversion(type, DataType::f64), from, first, to, 0, count);
  }
}

template <class Real>
void read(const Kernels& kernels, const Matrix& from, const Region& region, Rows<Real> to) {
  if (!from.runs_down_columns()) return read_rows(from, region, to);
  for_each_piece<Real>(region, [&](const Region& piece, Rows<Real> columns) {
    read_rows(from.transposed(), within(region, piece).transposed(), columns);
    kernels.moves<Real>().transpose(columns, piece.columns, piece.rows, to.from(piece.row, piece.column));
  });
}

template <class Real>
void write(const Kernels& kernels, Rows<Real> from, const Matrix& to, const Region& region) {
  if (!to.runs_down_columns()) return write_rows(from, to, region);
  for_each_piece<Real>(region, [&](const Region& piece, Rows<Real> columns) {
    kernels.moves<Real>().transpose(from.from(piece.row, piece.column), piece.rows, piece.columns, columns);
    write_rows(columns, to.transposed(), within(region, piece).transposed());
  });
}

template void read(const Kernels&, const Matrix&, const Region&, Rows<float>);
template void read(const Kernels&, const Matrix&, const Region&, Rows<double>);
template void write(const Kernels&, Rows<float>, const Matrix&, const Region&);
template void write(const Kernels&, Rows<double>, const Matrix&, const Region&);

}  // namespace stiletto::cpu
