#include "cpu/matrix.h"

#include <cstring>
#include <type_traits>

#include "numeric/bulk.h"
#include "numeric/codes.cuh"
#include "numeric/conversion.h"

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

// A run of a few elements costs more than one of many that lie apart.
bool goes_by_columns(const Matrix& matrix, const Region& region) {
  constexpr std::int64_t few = 4;
  if (region.rows < few && region.columns >= few) return false;
  return matrix.runs_down_columns() || (region.columns < few && region.rows >= few && matrix.column_stride != 0);
}

// Calls visit(bits), with a constant for the common widths.
template <class Visit>
void with_width(int bits, const Visit& visit) {
  if (bits == 32) return visit(std::integral_constant<int, 32>());
  if (bits == 16) return visit(std::integral_constant<int, 16>());
  visit(bits);
}

Region within(const Region& region, const Region& piece) {
  return {region.row + piece.row, region.column + piece.column, piece.rows, piece.columns};
}

// The processor does not foresee a short run that lies far from the last.
void prefetch_later_row(const Matrix& matrix, const Region& region, std::int64_t row, int bits) {
  constexpr std::int64_t distance = 4, longest_run = 1024;
  if (matrix.column_stride == 1 && region.rows >= distance)
    prefetch(matrix.address(region.row + row + distance, region.column, bits),
             std::min(region.columns * bits / 8, longest_run));
}

// Elements of a row that are not neighbours are gathered first, and converted together.
template <class Real>
void read_apart(const Matrix& from, int bits, std::int64_t first, std::int64_t count, Real* to) {
  u64 codes[piece_rows];
  for (std::int64_t done = 0; done < count; done += piece_rows) {
    const std::int64_t size = std::min(piece_rows, count - done);
    if (bits < 8) std::fill_n(codes, divide_up(size * bits, 64), 0);
    with_width(bits, [&, data = from.data, stride = from.column_stride](auto width) {
      for (std::int64_t i = 0; i < size; ++i)
        store_code(width, codes, i, load_code(width, data, first + (done + i) * stride));
    });
    read_run(from.type, codes, 0, size, to + done);
  }
}

template <class Real>
void read_rows(const Matrix& from, const Region& region, Rows<Real> to) {
  const int bits = bits_of(from.type);
  for (std::int64_t row = 0; row < region.rows; ++row) {
    prefetch_later_row(from, region, row, bits);
    const std::int64_t first = from.offset(region.row + row, region.column);
    if (from.column_stride == 1) {
      read_run(from.type, from.data, first, region.columns, to[row]);
    } else if (from.column_stride == 0) {
      read_run(from.type, from.data, first, 1, to[row]);
      repeat(to[row][0], region.columns, to[row]);
    } else {
      read_apart(from, bits, first, region.columns, to[row]);
    }
  }
}

template <class Real>
void write_run(const Kernels& kernels, const ConversionPlan& plan, const Real* from, std::int64_t count, void* to,
               std::int64_t first) {
  if (plan.to == type_of<Real>) {
    std::memcpy(static_cast<u8*>(to) + first * std::int64_t{sizeof(Real)}, from, count * sizeof(Real));
    return;
  }
  std::int64_t done = 0;
  if constexpr (type_of<Real> == DataType::f64) {
    // The output of exact integer sums, for which `convert_run` would go code by code.
    if (plan.to == DataType::s32) done = count - count % max_lanes;
    if (done > 0) kernels.store_s32(from, done, static_cast<u8*>(to) + first * std::int64_t{sizeof(std::int32_t)});
  }
  convert_run(plan, from, done, to, first + done, count - done);
}

template <class Real>
void write_rows(const Kernels& kernels, Rows<Real> from, const Matrix& to, const Region& region) {
  const ConversionPlan plan = plan_conversion(type_of<Real>, to.type);
  void* const data = const_cast<void*>(to.data);
  const int bits = plan.conversion.to.bits;
  for (std::int64_t row = 0; row < region.rows; ++row) {
    const std::int64_t first = to.offset(region.row + row, region.column);
    if (to.column_stride == 1) {
      prefetch_later_row(to, region, row, bits);
      write_run(kernels, plan, from[row], region.columns, data, first);
      continue;
    }
    u64 codes[piece_rows];
    for (std::int64_t done = 0; done < region.columns; done += piece_rows) {
      const std::int64_t size = std::min(piece_rows, region.columns - done);
      if (bits < 8) std::fill_n(codes, divide_up(size * bits, 64), 0);
      write_run(kernels, plan, from[row] + done, size, codes, 0);
      with_width(bits, [&, stride = to.column_stride](auto width) {
        for (std::int64_t i = 0; i < size; ++i)
          store_code(width, data, first + (done + i) * stride, load_code(width, codes, i));
      });
    }
  }
}

}  // namespace

void read_run(DataType type, const void* from, std::int64_t first, std::int64_t count, float* to) {
  widen(type, from, first, count, to);
}

void read_run(DataType type, const void* from, std::int64_t first, std::int64_t count, double* to) {
  if (type == DataType::f64) {
    std::memcpy(to, static_cast<const u8*>(from) + first * std::int64_t{sizeof(double)}, count * sizeof(double));
  } else if (type == DataType::s32) {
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
  if (!goes_by_columns(from, region)) return read_rows(from, region, to);
  for_each_piece<Real>(region, [&](const Region& piece, Rows<Real> columns) {
    read_rows(from.transposed(), within(region, piece).transposed(), columns);
    kernels.moves<Real>().transpose(columns, piece.columns, piece.rows, to.from(piece.row, piece.column));
  });
}

template <class Real>
void write(const Kernels& kernels, Rows<Real> from, const Matrix& to, const Region& region) {
  if (!goes_by_columns(to, region)) return write_rows(kernels, from, to, region);
  for_each_piece<Real>(region, [&](const Region& piece, Rows<Real> columns) {
    kernels.moves<Real>().transpose(from.from(piece.row, piece.column), piece.rows, piece.columns, columns);
    write_rows(kernels, columns, to.transposed(), within(region, piece).transposed());
  });
}

template void read(const Kernels&, const Matrix&, const Region&, Rows<float>);
template void read(const Kernels&, const Matrix&, const Region&, Rows<double>);
template void write(const Kernels&, Rows<float>, const Matrix&, const Region&);
template void write(const Kernels&, Rows<double>, const Matrix&, const Region&);

}  // namespace stiletto::cpu
