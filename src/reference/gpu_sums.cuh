// The reference's sums on any GPU. A block decodes 16 values of K of its tile's rows into shared memory, as float64,
// and each of its 16 x 16 threads keeps 4 x 4 sums in registers. Beyond an edge it decodes zeros.
#pragma once

#include "reference/factor.cuh"

namespace stiletto::reference {

inline constexpr int step_depth = 16, threads_per_side = 16, sums_per_side = gpu_tile_side / threads_per_side;
static_assert(threads_per_side * threads_per_side == gpu_tile_threads && peak_interval % step_depth == 0);

// The spare column spreads the threads that decode one row over the banks.
struct DecodedStep {
  double values[step_depth][gpu_tile_side + 1];
  double magnitudes[step_depth][gpu_tile_side + 1];
};

__forceinline__ void decode_step(const PanelProduct& product, const Factor& factor, i64 first_row, i64 rows,
                                 i64 first_depth, DecodedStep& step) {
  const int slot = threadIdx.x % step_depth;
  const i64 depth = first_depth + slot;
#pragma unroll 1
  for (int row = threadIdx.x / step_depth; row < gpu_tile_side; row += gpu_tile_threads / step_depth) {
    const Term term = row < rows && depth < product.k ? product.term(factor, first_row + row, depth) : Term{};
    step.values[slot][row] = term.element * term.scale;
    step.magnitudes[slot][row] = factor.magnitude_of(term);
  }
}

// Calls visit(sum, row, column) for this thread's sums, with their places in the tile.
template <class Visit>
__forceinline__ void for_each_sum(Sum (&sums)[sums_per_side][sums_per_side], Visit visit) {
  const int row = threadIdx.x / threads_per_side, column = threadIdx.x % threads_per_side;
#pragma unroll
  for (int i = 0; i < sums_per_side; ++i)
#pragma unroll
    for (int j = 0; j < sums_per_side; ++j)
      visit(sums[i][j], row + i * threads_per_side, column + j * threads_per_side);
}

__forceinline__ void sum_tile(const PanelProduct& product, DecodedStep& a, DecodedStep& b) {
  const Panel& panel = product.panel;
  const i64 top = i64{blockIdx.x} * gpu_tile_side, left = i64{blockIdx.y} * gpu_tile_side;
  Sum sums[sums_per_side][sums_per_side];

  const i64 first_depth = blockIdx.z * product.slice_depth, end = min(first_depth + product.slice_depth, product.k);
  for (i64 depth = first_depth; depth < end; depth += step_depth) {
    decode_step(product, product.a, panel.first_row + top, panel.rows - top, depth, a);
    decode_step(product, product.b, panel.first_column + left, panel.columns - left, depth, b);
    __syncthreads();
#pragma unroll 4
    for (int slot = 0; slot < step_depth; ++slot)
      for_each_sum(sums, [&](Sum& sum, int row, int column) {
        sum.value += a.values[slot][row] * b.values[slot][column];
        sum.magnitude += a.magnitudes[slot][row] * b.magnitudes[slot][column];
      });
    __syncthreads();
    if ((depth + step_depth) % peak_interval == 0 || depth + step_depth >= end)
      for_each_sum(sums, [](Sum& sum, int, int) { sum.peak = fmax(sum.peak, fabs(sum.value)); });
  }

  for_each_sum(sums, [&](const Sum& sum, int row, int column) {
    if (top + row < panel.rows && left + column < panel.columns)
      product.sums[blockIdx.z * product.slice_stride + (top + row) * product.row_stride + left + column] = sum;
  });
  if (!product.is_s32) return;

  // One loop for the whole block keeps the code short, and so quick to compile.
  __syncthreads();
  for (int place = threadIdx.x; place < gpu_tile_side * gpu_tile_side; place += gpu_tile_threads) {
    const i64 row = top + place / gpu_tile_side, column = left + place % gpu_tile_side;
    if (row < panel.rows && column < panel.columns)
      product.store(row, column, product.sums[row * product.row_stride + column]);
  }
}

}  // namespace stiletto::reference

extern "C" __global__ void __launch_bounds__(stiletto::reference::gpu_tile_threads)
    stiletto_reference_sums(const __grid_constant__ stiletto::reference::PanelProduct product) {
  __shared__ stiletto::reference::DecodedStep a, b;
  stiletto::reference::sum_tile(product, a, b);
}
