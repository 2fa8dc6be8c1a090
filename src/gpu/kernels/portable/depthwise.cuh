// Convolutions whose groups are too narrow for a tile, as depthwise ones are. A thread computes a few sums of one group
// straight from global memory, and neighbouring threads have the groups, or the rows, that are neighbours there.
#pragma once

#include "gpu/kernels/chunk_stores.cuh"
#include "gpu/kernels/portable/arguments.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu::portable {

template <class Config>
class Depthwise {
  using Sum = typename Config::Sum;
  using Windows = typename Config::Windows;
  using Other = typename Config::Other;
  using Place = Chunk<i64, false, Config::Epilogue::mask>;
  static constexpr bool windows_are_a = Windows::rows == Counting::pixels;

 public:
  explicit Depthwise(const typename Config::Arguments& arguments)
      : arguments_(arguments),
        product_(arguments.product),
        window_rows_(windows_are_a ? arguments.epilogue.m : arguments.epilogue.n) {}

  __forceinline__ void run() const {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const DepthwiseOrder& order = product_.depthwise;
    const u32 count = order.items.value * (product_.phase == Phase::store_slices ? product_.slices : 1);
    for (u32 position = blockIdx.x * blockDim.x + threadIdx.x; position < count; position += gridDim.x * blockDim.x) {
      const u32 slice = order.items.quotient(position), item = position - slice * order.items.value;
      const auto [high, middle, low] = order.digits[item].at;
      const u32 batch = order.rows_are_inner ? high : middle, other_row = order.rows_are_inner ? middle : low;
      const u32 first_row = (order.rows_are_inner ? low : high) * depthwise_rows;
      Sum sums[depthwise_rows] = {};
      if (product_.phase == Phase::add_slices)
        add_slices(item, sums);
      else
        multiply(batch, first_row, other_row, slice, sums);
#pragma unroll
      for (int i = 0; i < depthwise_rows; ++i) {
        if (product_.phase == Phase::store_slices)
          slot(position, i) = sums[i];
        else if (const u32 row = first_row + i; row < window_rows_)
          write(batch, windows_are_a ? row : other_row, windows_are_a ? other_row : row, sums[i]);
      }
    }
  }

 private:
  Sum& slot(u32 position, int i) const { return static_cast<Sum*>(product_.slots)[i64{position} * depthwise_rows + i]; }

  template <Format format>
  static Sum value_of(const OperandArguments& operand, i64 index) {
    const u64 code = load_element_code<format>(operand.elements.data, index);
    if constexpr (format == formats::f64)
      return __longlong_as_double(code);
    else if constexpr (Config::has_integers)
      return static_cast<u32>((code ^ format.sign_bit()) - format.sign_bit());
    else
      return decode<format>(code);
  }

  __forceinline__ void multiply(u32 batch, u32 first_row, u32 other_row, u32 slice, Sum (&sums)[depthwise_rows]) const {
    const OperandArguments &windows = windows_are_a ? product_.a : product_.b,
                           &other = windows_are_a ? product_.b : product_.a;
    Contribution rows[depthwise_rows];
#pragma unroll
    for (int i = 0; i < depthwise_rows; ++i) {
      rows[i] = windows.map.rows.of<Windows::rows>(min(first_row + i, window_rows_ - 1));
      rows[i].offset += batch * windows.elements.batch_stride;
    }
    const i64 start = batch * other.elements.batch_stride + other_row * other.map.rows.stride;
    const u32 length = product_.depthwise.slice_depth, end = min(i64{slice + 1} * length, product_.k);
#pragma unroll 3
    for (u32 k = slice * length; k < end; ++k) {
      const Sum factor = value_of<Other::stored>(other, start + other.map.depth.of<Other::depth>(k).offset);
      const Contribution part = windows.map.depth.of<Windows::depth>(k);
#pragma unroll
      for (int i = 0; i < depthwise_rows; ++i) {
        const bool inside = windows.map.contains<Windows::axes>(rows[i], part);
        sums[i] += factor * (inside ? value_of<Windows::stored>(windows, rows[i].offset + part.offset) : 0);
      }
    }
  }

  __forceinline__ void add_slices(u32 item, Sum (&sums)[depthwise_rows]) const {
#pragma unroll 8
    for (u32 slice = 0; slice < product_.slices; ++slice)
#pragma unroll
      for (int i = 0; i < depthwise_rows; ++i) sums[i] += slot(slice * product_.depthwise.items.value + item, i);
  }

  // The epilogue works element by element, so each lane has a chunk of its own, which ends with the lane's first value.
  __forceinline__ void write(i64 batch, i64 row, i64 column, Sum sum) const {
    const InputArgument* inputs = arguments_.epilogue.inputs;
    const Place place{batch, row - lane_row(), column - lane_column(), row + 1, column + 1, nullptr, &product_.spread};
    if constexpr (sizeof(Sum) == 8) {
      if (place.admits(row, column)) *inputs[0].tensor.at<Sum>(batch, row, column) = sum;
    } else {
      using Section = typename Config::Epilogue::Section0;
      const float sums[8] = {__builtin_bit_cast(float, sum)};
      typename Section::Loads loads;
      loads.fetch(place, inputs);
      Section::apply(place, inputs, loads, sums, sums, [&]<class Store>(Store, const Place&, const auto& values) {
        const float own[1] = {values[0]};
        store_elements<Store::format>(place, own, inputs[Store::argument].tensor);
      });
    }
  }

  const typename Config::Arguments& arguments_;
  const ProductArguments& product_;
  const u32 window_rows_;
};

}  // namespace stiletto::gpu::portable
