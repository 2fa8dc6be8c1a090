#include "cpu/bound_pass.h"

#include <algorithm>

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

void BoundPass::store(const Kernels& kernels, int output, const Tile& tile, FloatRows values) const {
  const Matrix to = matrix_of(pass_.outputs[output], tile);
  std::unique_lock lock(shared_bytes_, std::defer_lock);
  if (!owns_bytes(to, pass_.outputs[output].storage.batch_stride)) lock.lock();
  write(kernels, values, to, tile.region);
}

bool should_transpose(epilogue::Shape shape, const Storage& output) {
  if (std::min(shape.rows, shape.columns) < max_lanes / 2) return shape.rows > shape.columns;
  return output.row_stride == 1 && output.column_stride != 1;
}

}  // namespace stiletto::cpu
