// One warp copies the scales into the ring of stages. It takes any strides and alignment, so scales are never repacked.
//
// It shares a scheduler with a warp of each consumer, and every instruction that it issues during a step delays their
// promotion: 65 of them cost 4 % of a large GEMM's time. So all that it can, it works out once for a tile.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/stage_ring.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

// A lane's part of the scales of one tile. There is a scale for every `scale_granule` rows, which is the most that
// never straddles two blocks. A lane copies `scales_per_copy` neighbours in each turn, and zeros beyond the last row.
template <class Operand>
class TileScales {
 public:
  TileScales(const HopperOperand& operand, u32 batch, u32 first_row, u32 step)
      : row_stride_(operand.scales.row_stride),
        column_stride_(operand.scales.column_stride),
        row_(first_row + lane_index() * width * Operand::scale_granule),
        rows_left_(static_cast<int>(operand.rows - row_)),
        from_(operand.scales.at<float>(batch, row_ / Operand::scale_rows, step / Operand::steps_per_scale)) {}

  void load(u32 to) const {
    constexpr u32 rows_apart = per_turn * Operand::scale_granule;
    const float* from = from_;
#pragma unroll(turns <= 4 ? 4 : 2)
    for (u32 turn = 0; turn != turns; ++turn) {
      const u32 i = turn * per_turn + lane_index() * width, row = row_ + turn * rows_apart;
      if (Operand::scale_count % per_turn == 0 || i < Operand::scale_count)
        copy_words_async<4 * width>(to + 4 * i, from, static_cast<int>(turn * rows_apart) < rows_left_);
      from += row_stride_ * (rows_apart % Operand::scale_rows == 0
                                 ? rows_apart / Operand::scale_rows
                                 : (row + rows_apart) / Operand::scale_rows - row / Operand::scale_rows);
    }
  }

  void advance_to(u32 step) {
    if (step % Operand::steps_per_scale == 0) from_ += column_stride_;
    if constexpr (Operand::scale_count > 0) asm volatile("" : "+l"(from_));  // Or it is multiplied out anew each step.
  }

 private:
  static constexpr u32 width = Operand::scales_per_copy, per_turn = 32 * width;
  static constexpr u32 turns = divide_up(Operand::scale_count, per_turn);

  i64 row_stride_, column_stride_;
  u32 row_;
  int rows_left_;
  const float* from_;
};

template <class Config, class Cursor>
void load_scales(const typename Config::Arguments& arguments) {
  Stage<Config> stage;
  for (Cursor work(arguments.work); !work.done(); work.advance()) {
    const Corner corner = work.corner();
    TileScales<typename Config::A> a(arguments.a, corner.batch, corner.row, work.first_step());
    TileScales<typename Config::B> b(arguments.b, corner.batch, corner.column, work.first_step());
    wait_for_previous_kernel();  // Returns at once from the second tile on.
#pragma unroll 1
    for (u32 i = 1; i <= work.steps(); ++i, stage.advance()) {
      stage.wait_until_empty();
      a.load(stage.a_scales());
      b.load(stage.b_scales());
      arrive_after_word_copies(stage.full_barrier());
      a.advance_to(work.first_step() + i);
      b.advance_to(work.first_step() + i);
    }
  }
  wait_for_word_copies();
}

}  // namespace stiletto::gpu
