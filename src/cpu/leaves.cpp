#include "cpu/leaves.h"

#include <limits>

#include "epilogue/draws.cuh"
#include "numeric/codes.cuh"
#include "numeric/rounding.cuh"
#include "numeric/types.h"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

template <class Real>
void fill(Real value, std::int64_t rows, std::int64_t columns, Rows<Real> to) {
  for (std::int64_t row = 0; row < rows; ++row) repeat(value, columns, to[row]);
}

// Modulo 2^64, so a negative one is larger than any count of rows.
u64 integer_at(const Matrix& matrix, std::int64_t row) {
  const Format& format = format_of(matrix.type);
  const Number number = unpack(format, load_code(format.bits, matrix.data, matrix.offset(row, 0)));
  return number.negative ? 0 - number.significand : number.significand;
}

// In the graph's own axes.
Region upright(const Tile& tile) { return tile.transposed ? tile.region.transposed() : tile.region; }

}  // namespace

template <class Real>
void Leaves<Real>::operator()(const Constant& constant) const {
  fill(static_cast<Real>(constant.value), tile.region.rows, tile.region.columns, to);
}

template <class Real>
void Leaves<Real>::operator()(const Load& load) const {
  if (pass.is_number(load.input)) return (*this)(Constant{pass.number(load.input)});
  read(kernels, pass.input(load.input, tile), tile.region, to);
}

template <class Real>
void Leaves<Real>::operator()(const Lookup& lookup) const {
  const Matrix indices = pass.input(lookup.index, {tile.batch}), table = pass.input(lookup.table, tile);
  const auto table_rows = static_cast<u64>(pass.graph().inputs[lookup.table].rows);
  const Region region = upright(tile);
  for (std::int64_t row = 0; row < region.rows; ++row) {
    const u64 index = integer_at(indices, region.row + row);
    Region line = {static_cast<std::int64_t>(index), region.column, 1, region.columns};
    if (tile.transposed) line = line.transposed();
    const Rows<Real> place = tile.transposed ? to.from(0, row) : to.from(row, 0);
    if (index < table_rows) {
      read(kernels, table, line, place);
    } else {
      fill(std::numeric_limits<Real>::quiet_NaN(), line.rows, line.columns, place);
    }
  }
}

template <class Real>
void Leaves<Real>::operator()(const Index& index) const {
  const Region& region = tile.region;
  const bool counts_rows = (index.axis == Axis::row) != tile.transposed;
  for (std::int64_t row = 0; row < region.rows; ++row)
    for (std::int64_t column = 0; column < region.columns; ++column)
      to[row][column] = static_cast<Real>(counts_rows ? region.row + row : region.column + column);
}

template <class Real>
void Leaves<Real>::operator()(const Random& random) const {
  u64 seed = random.seed;
  if (const std::optional<int> input = random.seed_input)
    seed += pass.is_number(*input) ? static_cast<u64>(static_cast<i64>(pass.number(*input)))
                                   : integer_at(pass.input(*input, tile), 0);
  const Region region = upright(tile);
  for (std::int64_t row = 0; row < region.rows; ++row) {
    const u64 key = row_key(seed, tile.batch, region.row + row);
    if (!tile.transposed) {
      kernels.loops<Real>().draw(key, region.column, region.columns, to[row]);
      continue;
    }
    for (std::int64_t column = 0; column < region.columns; ++column)
      to[column][row] = draw(key, region.column + column);
  }
}

template struct Leaves<float>;
template struct Leaves<double>;

}  // namespace stiletto::cpu
