// A warp's sums on the tensor cores, for every type that mma.sync takes.
//
// If it promotes, the tensor cores sum one segment of K at a time. That is then scaled and added in F32, which keeps
// scaled values from being rounded, and the tensor cores' truncation from growing with K.
#pragma once

#include "gpu/kernels/chunk.cuh"
#include "gpu/kernels/portable/fragments.cuh"

namespace stiletto::gpu::portable {

template <bool Swaps, class A, class B>
struct Sides {
  using Left = A;
  using Right = B;
};

template <class A, class B>
struct Sides<true, A, B> : Sides<false, B, A> {};

template <class Config>
class TensorProduct {
  using A = typename Config::A;
  using B = typename Config::B;
  using Warp = WarpTile<Config>;
  // Only the instruction's left operand can be sparse, and so a sparse B makes it compute the transpose.
  static constexpr bool swaps = is_sparse<B>, has_sparse = swaps || is_sparse<A>;
  using Left = FragmentReader<typename Sides<swaps, A, B>::Left, swaps ? Warp::columns : Warp::rows, true>;
  using Right =
      FragmentReader<typename Sides<swaps, A, B>::Right, swaps ? Warp::rows : Warp::columns, false, has_sparse ? 4 : 2>;
  using Instruction = typename Config::Instruction;
  using Sum = typename Config::Sum;
  static constexpr int bands = Left::groups / 2, groups = Right::groups;
  static constexpr int segment_slices = Config::segment_depth / Instruction::depth;

 public:
  static constexpr int slices = Config::depth / Instruction::depth;

  struct Fragments {
    typename Left::Fragments left;
    typename Right::Fragments right;
    u32 positions[bands];
  };

  void read(u32 stage, int slice, Fragments& fragments) const {
    left_.read(stage, slice, fragments.left);
    right_.read(stage, slice, fragments.right);
    if constexpr (has_sparse)
#pragma unroll
      for (int band = 0; band < bands; ++band) fragments.positions[band] = left_.positions(stage, slice, band);
  }

  void multiply(u32 stage, int slice, Fragments& fragments) {
    const bool starts_segment = Config::promotes && slice % segment_slices == 0;
    if (starts_segment) right_.read_zero_points(stage, slice / segment_slices);
    left_.convert(fragments.left);
    right_.convert(fragments.right);
#pragma unroll
    for (int group = 0; group < groups; ++group) {
#pragma unroll
      for (int turn = 0; turn < bands; ++turn) {
        const int band = group % 2 == 0 ? turn : bands - 1 - turn;  // Each instruction shares an operand with the last.
#pragma unroll
        for (auto& sum : running_[band][group]) sum = starts_segment ? 0 : sum;
        Instruction::multiply(running_[band][group], fragments.left[2 * band], fragments.left[2 * band + 1],
                              fragments.right[group], fragments.positions[band]);
      }
    }
    if constexpr (Config::promotes)
      if ((slice + 1) % segment_slices == 0) promote(stage, slice / segment_slices);
  }

  void leave_in_shared_memory() const {
#pragma unroll
    for (int band = 0; band < bands; ++band)
#pragma unroll
      for (int i = 0; i < 4 * groups; i += swaps ? 1 : 2)
        if constexpr (swaps)
          SumTile<Config>::template at<1>(column_of(i), row_of(band, i)) = {total(band, i)};
        else
          SumTile<Config>::template at<2>(row_of(band, i), column_of(i)) = {total(band, i), total(band, i + 1)};
  }

 private:
  // Rows and columns here are the instruction's. No operand has scales if they are swapped.
  static u32 left_start() { return swaps ? Warp::column() : Warp::row(); }
  static u32 right_start() { return swaps ? Warp::row() : Warp::column(); }
  static u32 row_of(int band, int i) { return left_start() + lane_row() + 16 * band + row_of_value(i); }
  static u32 column_of(int i) { return right_start() + lane_column() + column_of_value(i); }

  template <class Operand>
  static float scale_of(u32 stage, int segment, u32 row) {
    return shared_at<float>(stage + block_value_offset<Operand, typename Operand::Scales>(segment, row));
  }

  void promote(u32 stage, int segment) {
    // With one scale for all of the warp's columns, a sum takes one instruction and not two.
    constexpr bool columns_share = B::block_rows % Warp::columns == 0 && !B::is_gated;
#pragma unroll
    for (int band = 0; band < bands; ++band) {
#pragma unroll
      for (int i = 0; i < 4 * groups; ++i) {
        float scale = 1;
        if constexpr (is_present<typename A::Scales>) scale = scale_of<A>(stage, segment, row_of(band, i));
        if constexpr (is_present<typename B::Scales>)
          scale *= scale_of<B>(stage, segment, columns_share ? Warp::column() : column_of(i));
        totals_[band][i] = fmaf(static_cast<float>(running_[band][i / 4][i % 4]), scale, totals_[band][i]);
      }
    }
  }

  Sum total(int band, int i) const {
    if constexpr (Config::promotes)
      return totals_[band][i];
    else if constexpr (Instruction::registers == 2)
      return decode<formats::f16>(running_[band][i / 4][i % 4 / 2] >> i % 2 * 16);
    else
      return running_[band][i / 4][i % 4];
  }

  Left left_{left_start()};
  Right right_{right_start()};
  typename Instruction::Register running_[bands][groups][Instruction::registers] = {};
  float totals_[bands][4 * groups] = {};
};

}  // namespace stiletto::gpu::portable
