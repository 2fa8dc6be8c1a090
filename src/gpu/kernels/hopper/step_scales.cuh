// The scales that one thread needs for one step, in registers.
#pragma once

#include "gpu/kernels/chunk.cuh"
#include "gpu/kernels/hopper/piece.cuh"

namespace stiletto::gpu {

template <class Config>
class StepScales {
  using A = typename Config::A;
  using B = typename Config::B;

 public:
  // Scales that differ from column to column are too many to hold, so `factor` reads them from the stage.
  static constexpr bool reads_stage = B::scale_count > 0 && B::scale_granule == 1;

  StepScales() = default;

  // The stage is full.
  StepScales(const Stage<Config>& stage, const Pieces<Config>& pieces) {
#pragma unroll
    for (int i = 0; i < 2 * Config::slabs; ++i) {
      const u32 row = pieces.warp_row(i / 2) + lane_row() + i % 2 * 8;
      of_rows_[i] = A::scale_count > 0 ? shared_at<float>(stage.a_scales() + row / A::scale_granule * 4) : 1;
    }
    if constexpr (B::scale_count > 0 && !reads_stage) of_columns_ = shared_at<Columns>(stage.b_scales());
  }

  void multiply_row(int band, int r, float scale) { of_rows_[2 * band + r] *= scale; }

  // Scales what wgmma left in `partial`, and adds it to the piece's sums or overwrites them.
  void promote(const Stage<Config>& stage, int piece, const float* partial, float* sums, bool overwrites) const {
    constexpr int count = Pieces<Config>::sums_per_piece;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const float value = Config::multiplies_integers ? static_cast<float>(__float_as_int(partial[i])) : partial[i];
      sums[i] = fmaf(value, factor(stage, piece, i), overwrites ? 0 : sums[i]);
    }
    pin<count>(sums);
  }

 private:
  // A's scale times B's, for sum i of a piece.
  float factor(const Stage<Config>& stage, int piece, int i) const {
    const float of_row = of_rows_[piece / Pieces<Config>::across * 2 + i / 2 % 2];
    const u32 column = Pieces<Config>::column(piece) + i / 4 * 8;
    if constexpr (B::scale_count == 0) {
      return of_row;
    } else if constexpr (reads_stage) {
      const float2 pair = shared_at<float2>(stage.b_scales() + (column + lane_column()) * 4);
      return of_row * (i % 2 == 0 ? pair.x : pair.y);
    } else {
      return of_row * of_columns_.at[column / B::scale_granule];
    }
  }

  struct alignas(16) Columns {
    float at[B::scale_count > 0 && !reads_stage ? round_up(B::scale_count, 4) : 4];
  };

  float of_rows_[2 * Config::slabs];
  Columns of_columns_;
};

}  // namespace stiletto::gpu
