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

  void load(u32 to, bool zeros) const {
    constexpr u32 rows_apart = per_turn * Operand::scale_granule;
    const float* from = from_;
#pragma unroll(turns <= 4 ? 4 : 2)
    for (u32 turn = 0; turn != turns; ++turn) {
      const u32 i = turn * per_turn + lane_index() * width, row = row_ + turn * rows_apart;
      const int left = zeros ? 0 : rows_left_ - static_cast<int>(turn * rows_apart);
      const u32 bytes = width == 1 ? (left > 0 ? 4 : 0) : 4 * min(max(left, 0), int{width});
      copy_words_async<4 * width>(to + 4 * i, from, bytes,
                                  Operand::scale_count % per_turn == 0 || i < Operand::scale_count);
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
    const u32 first = work.first_step(), steps = min(work.steps(), arguments.work.k_steps);
    TileScales<typename Config::A> a(arguments.a, corner.batch, corner.row, first);
    TileScales<typename Config::B> b(arguments.b, corner.batch, corner.column, first);
    const auto load = [&](bool zeros) {
      stage.wait_until_empty();
      a.load(stage.a_scales(), zeros);
      b.load(stage.b_scales(), zeros);
      arrive_after_word_copies(stage.full_barrier());
      stage.advance();
    };

    wait_for_previous_kernel();  // Returns at once from the second tile on.
#pragma unroll 1
    for (u32 i = 1; i <= steps; ++i) {
      load(false);
      a.advance_to(first + i), b.advance_to(first + i);
    }
    if (steps < work.steps()) load(true);  // The one step that pads a tile.
  }
  wait_for_word_copies();
}

}  // namespace stiletto::gpu
