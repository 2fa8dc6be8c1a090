#include "cpu/bound_pass.h"

#include <algorithm>

#include "cpu/windows.h"

namespace stiletto::cpu {
namespace {

// Whether no element outside the region lies in a byte with one inside. It must be so for all tiles of a tensor or for
// none, and it is: their columns are cut at multiples of 8.
bool owns_bytes(const Matrix& matrix, std::int64_t batch_stride) {
  const int bits = bits_of(matrix.type);
  const auto is_whole_bytes = [&](std::int64_t stride) { return stride * bits % 8 == 0; };
  return bits >= 8 || (matrix.column_stride == 1 && is_whole_bytes(matrix.row_stride) && is_whole_bytes(batch_stride));
}

}  // namespace

BoundPass::BoundPass(const Pass& pass, const Contraction& contraction, const Bindings& bindings, void* workspace,
                     bool has_rows)
    : pass_(pass), contraction_(contraction), bindings_(bindings), workspace_(workspace) {
  if (pass.written) written_ = {pass.written->triangle, 0, pass.written->column_shift};
  if (!pass.groups || !has_rows) return;
  spans_ = read_spans(*pass.groups, bindings.groups, pass.batch_count, pass.m);
  if (pass.groups->scatter) scatter_ = {*pass.groups->scatter, bindings.scatter};
}

Matrix BoundPass::matrix_of(const Stored& stored, const Tile& tile) const {
  const Matrix matrix = Matrix::entry(stored.storage, find(stored.place, bindings_, workspace_).data, tile.batch);
  return tile.transposed ? matrix.transposed() : matrix;
}

bool BoundPass::crosses_rows(bool transposed) const {
  const auto crosses = [&](const Stored& stored) {
    return matrix_of(stored, {.transposed = transposed}).runs_down_columns();
  };
  return std::ranges::any_of(pass_.inputs, crosses) || std::ranges::any_of(pass_.outputs, crosses);
}

template <class Real>
void BoundPass::store(const Kernels& kernels, int output, const Tile& tile, Rows<Real> values) const {
  const Matrix to = matrix_of(pass_.outputs[output], tile);
  const bool is_final = pass_.outputs[output].place.kind == Place::Kind::output, scatters = is_final && scatter_;
  const bool may_share =
      contraction_.spread ? bits_of(to.type) < 8 : !owns_bytes(to, pass_.outputs[output].storage.batch_stride);
  std::unique_lock lock(shared_bytes_, std::defer_lock);
  if (may_share) lock.lock();

  const Region& region = tile.region;
  if (is_final && contraction_.spread && contraction_.a.windows)
    return write_spread(kernels, values, to, region, tile.transposed, *contraction_.a.windows, *contraction_.spread);
  const Wedge wedge = written(tile.transposed);
  if (!scatters && wedge.covers(region.row_range(), region.column_range())) return write(kernels, values, to, region);
  for (std::int64_t row = region.row; row < region.row + region.rows; ++row) {
    const Range columns = wedge.trim({row, 1}, region.column_range());
    const std::optional<std::int64_t> place = scatters ? (*scatter_)[row] : row;
    if (place && columns.count > 0)
      write(kernels, values.from(row - region.row, columns.first - region.column), to,
            Region::of({*place, 1}, columns));
  }
}

template void BoundPass::store(const Kernels&, int, const Tile&, Rows<float>) const;
template void BoundPass::store(const Kernels&, int, const Tile&, Rows<double>) const;

bool should_transpose(epilogue::Shape shape, const Storage& output) {
  if (std::min(shape.rows, shape.columns) < max_lanes / 2) return shape.rows > shape.columns;
  return output.row_stride == 1 && output.column_stride != 1;
}

}  // namespace stiletto::cpu
