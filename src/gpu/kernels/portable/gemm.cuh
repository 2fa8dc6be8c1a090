// GEMM for any GPU, types, strides, alignment and scale blocks, and for K = 0. It decodes and scales the operands on
// their way into shared memory, and multiplies in F32 without the tensor cores.
#pragma once

#include "gpu/kernels/chunk_stores.cuh"
#include "gpu/kernels/portable/arguments.cuh"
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
  // Four warps form a square, and each has chunks that are as wide as its part.
  static constexpr int chunks = side / 2 / chunk_rows, sums_per_chunk = side / 4;
  static_assert(chunks == 2);
  using Place = Chunk<i64, false>;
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
    float sums[chunks][sums_per_chunk] = {};

    for (i64 l = 0; l < arguments_.k; l += depth) {
      __syncthreads();
      load_panel<typename Config::A>(a, arguments_.a, batch, row, epilogue.m, l);
      load_panel<typename Config::B>(b, arguments_.b, batch, column, epilogue.n, l);
      __syncthreads();
#pragma unroll 2
      for (int d = 0; d < depth; ++d) {
        const float* rows = a[d] + warp_row + lane_row();
        const float* columns = b[d] + warp_column + lane_column();
#pragma unroll
        for (int chunk = 0; chunk < chunks; ++chunk)
#pragma unroll
          for (int i = 0; i < sums_per_chunk; ++i)
            sums[chunk][i] =
                fmaf(rows[chunk * chunk_rows + row_of_value(i)], columns[column_of_value(i)], sums[chunk][i]);
      }
    }

#pragma unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
      write({batch, row + warp_row + chunk * chunk_rows, column + warp_column, epilogue.m, epilogue.n}, sums[0]);
#pragma unroll
      for (int i = 0; i < sums_per_chunk; ++i) sums[0][i] = sums[1][i];
    }
  }

  void write(const Place& chunk, const float* sums) const {
    const InputArgument* inputs = arguments_.epilogue.inputs;
    const auto store = [&]<class Store>(Store, const Place& place, const auto& values) {
      store_elements<Store::format>(place.scaled<Store::shift>(), values, inputs[Store::argument].tensor);
    };
    in_section<typename Config::Epilogue::Sections>(chunk, [&]<class Section>(Section, const Place& place) {
      typename Section::Loads loads;
      loads.fetch(place, inputs);
      Section::apply(place, inputs, loads, sums, sums, store);
    });
  }

  const typename Config::Arguments& arguments_;
};

}  // namespace stiletto::gpu
