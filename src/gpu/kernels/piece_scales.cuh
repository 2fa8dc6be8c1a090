// The factors by which a thread multiplies one step's partial sums of a piece: A's scale times B's.
#pragma once

#include "gpu/kernels/fragment.cuh"
#include "gpu/kernels/piece.cuh"

namespace stiletto::gpu {

template <class Config>
class PieceScales {
  using A = typename Config::A;
  using B = typename Config::B;

 public:
  // Scales that differ within eight columns are too many to hold, so `factor` reads them from the stage.
  static constexpr bool reads_stage = B::scale_count > 0 && B::scale_granule % 8 != 0;

  PieceScales(const Stage<Config>& stage, const Pieces<Config>& pieces, int piece)
      : first_column_(pieces.column(piece)), column_scales_(stage.b_scales()) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const u32 row = pieces.warp_row(piece) + Fragment::lane_row() + 8 * half;
      const float of_row = A::scale_count > 0 ? shared_at<float>(stage.a_scales() + row / A::scale_granule * 4) : 1;
#pragma unroll
      for (int span = 0; span < spans; ++span) {
        const u32 of_columns = column_scales_ + (first_column_ + span * span_columns) / B::scale_granule * 4;
        factors_[2 * span + half] = B::scale_count > 0 && !reads_stage ? of_row * shared_at<float>(of_columns) : of_row;
      }
    }
  }

  // For sum i of the piece.
  float factor(int i) const {
    const int column = i / 4 * 8, half = i / 2 % 2;
    if constexpr (!reads_stage) return factors_[column / span_columns * 2 + half];
    const float2 pair = shared_at<float2>(column_scales_ + (first_column_ + column + Fragment::lane_column()) * 4);
    return factors_[half] * (i % 2 == 0 ? pair.x : pair.y);
  }

 private:
  static constexpr int common_divisor(int x, int y) { return y == 0 ? x : common_divisor(y, x % y); }

  // The columns of a span share their factors.
  static constexpr int span_columns = B::scale_count == 0 || reads_stage
                                          ? Config::piece_columns
                                          : common_divisor(Config::piece_columns, B::scale_granule);
  static constexpr int spans = Config::piece_columns / span_columns;

  u32 first_column_, column_scales_;
  float factors_[2 * spans];
};

}  // namespace stiletto::gpu
