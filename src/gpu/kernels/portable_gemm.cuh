// GEMM for any GPU, types, strides, alignment and scale blocks, and for K = 0. It decodes and scales the operands on
// their way into shared memory, and multiplies in F32 without the tensor cores.
#pragma once

#include "gpu/kernels/fragment.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

template <class Config>
class PortableGemm {
 public:
  explicit PortableGemm(const typename Config::Arguments& arguments) : arguments_(arguments) {}

  void run() {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const i64 rows = divide_up(arguments_.epilogue.m, side), columns = divide_up(arguments_.epilogue.n, side);
    for (i64 tile = blockIdx.x; tile < arguments_.batch_count * rows * columns; tile += gridDim.x)
      compute_tile(tile / columns / rows, tile / columns % rows * side, tile % columns * side);
  }

 private:
  static constexpr int side = Config::side, depth = Config::depth;
  // Four warps form a square, and each has a square of fragments.
  static constexpr int fragments = side / 2 / Fragment::side;
  // Padded so that the lines of a K-major operand, which are written down a column, spread over the banks.
  using Panel = float[depth][side + 2];

  template <class Operand>
  void load_panel(Panel& panel, const PortableOperand& operand, i64 batch, i64 first_row, i64 rows, i64 first_l) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < side * depth; i += Config::threads) {
      const int r = Operand::k_major ? i / depth : i % side, d = Operand::k_major ? i % depth : i / side;
      const i64 row = first_row + r, l = first_l + d;
      float value = 0;
      if (row < rows && l < arguments_.k) {
        value = Operand::Element::decode(*operand.elements.at<typename Operand::Element::Code>(batch, row, l));
        if constexpr (Operand::scaled)
          value *= *operand.scales.at<float>(batch, row / Operand::scale_rows, l / Operand::scale_depth);
      }
      panel[d][r] = value;
    }
  }

  void compute_tile(i64 batch, i64 row, i64 column) const {
    __shared__ Panel a, b;
    const auto& epilogue = arguments_.epilogue;
    const int warp_row = threadIdx.x / 64 * (side / 2), warp_column = threadIdx.x / 32 % 2 * (side / 2);
    float sums[fragments * fragments][Fragment::size] = {};

    for (i64 l = 0; l < arguments_.k; l += depth) {
      __syncthreads();
      load_panel<typename Config::A>(a, arguments_.a, batch, row, epilogue.m, l);
      load_panel<typename Config::B>(b, arguments_.b, batch, column, epilogue.n, l);
      __syncthreads();
#pragma unroll 2
      for (int d = 0; d < depth; ++d) {
        const float* rows = a[d] + warp_row + Fragment::lane_row();
        const float* columns = b[d] + warp_column + Fragment::lane_column();
#pragma unroll
        for (int f = 0; f < fragments * fragments; ++f)
#pragma unroll
          for (int i = 0; i < Fragment::size; ++i)
            sums[f][i] = fmaf(rows[f / fragments * Fragment::side + Fragment::row_of(i)],
                              columns[f % fragments * Fragment::side + Fragment::column_of(i)], sums[f][i]);
      }
    }

#pragma unroll
    for (int f = 0; f < fragments * fragments; ++f) {
      const Fragment fragment(batch, row + warp_row + f / fragments * Fragment::side,
                              column + warp_column + f % fragments * Fragment::side, epilogue.m, epilogue.n);
      fragment.store<typename Config::OutputElement>(Config::Epilogue::apply(fragment, epilogue.inputs, sums[f]),
                                                     epilogue.output);
    }
  }

  const typename Config::Arguments& arguments_;
};

}  // namespace stiletto::gpu
