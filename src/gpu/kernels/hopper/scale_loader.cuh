// One warp copies the scales into the ring of stages. It takes any strides and alignment, so scales are never repacked.
//
// It shares a scheduler with a warp of each consumer, and every instruction that it issues during a step delays their
// promotion: 65 of them cost 4 % of a large GEMM's time. So all that it can, it works out once for a tile.
#pragma once

#include "gpu/kernels/hopper/arguments.cuh"
#include "gpu/kernels/hopper/gathering_loader.cuh"
#include "gpu/kernels/hopper/stage_ring.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

// A lane's part of the scales of one tile. There is a scale for every `scale_granule` rows, which is the most that
// never straddles two blocks. A lane copies `width` neighbours in each turn, and zeros beyond the last row.
template <class Operand, bool InFours>
class TileScales {
 public:
  TileScales(const HopperOperand& operand, const HopperWork& work, const Corner& tile, u32 first_row, u32 step,
             bool exist)
      : row_stride_(operand.scales.row_stride),
        column_stride_(operand.scales.column_stride),
        second_half_(operand.second_scales),
        row_(first_row + lane_index() * width * Operand::scale_granule),
        rows_left_(exist ? static_cast<int>(operand.rows - row_) : 0),
        from_(operand.scales.at<float>(tile.batch, Operand::is_gathered ? 0 : row_ / Operand::scale_rows,
                                       step / Operand::steps_per_scale)) {
    if constexpr (Operand::is_gathered)
#pragma unroll
      for (u32 turn = 0; turn != turns; ++turn) sources_[turn] = gathered_row(work, row_ + 32 * turn, tile);
  }

  void load(u32 to) const {
    if constexpr (Operand::is_gathered)
      load_gathered(to);
    else
      load_half(to, from_);
    if constexpr (Operand::halves > 1) load_half(to + 4 * count, from_ + second_half_);
  }

  void advance_to(u32 step) {
    if (step % Operand::steps_per_scale == 0) from_ += column_stride_;
    if constexpr (count > 0) asm volatile("" : "+l"(from_));  // Or it is multiplied out anew each step.
  }

  // Whether a tile's scales can be copied in fours, where that saves anything.
  static bool suits(const HopperOperand& operand, u32 first_row) {
    const bool ends_well = operand.rows % 4 == 0 || first_row + count <= operand.rows;
    return !gains_by_fours || (operand.scales_come_in_fours && first_row % 4 == 0 && ends_well);
  }

  static constexpr u32 count = Operand::scale_count / Operand::halves;
  static constexpr bool gains_by_fours = count > 32 && Operand::scale_rows == 1 && !Operand::is_gathered;

 private:
  static constexpr u32 width = InFours && gains_by_fours ? 4 : 1, per_turn = 32 * width;
  static constexpr u32 turns = divide_up(count, per_turn);

  void load_half(u32 to, const float* from) const {
    constexpr u32 rows_apart = per_turn * Operand::scale_granule;
#pragma unroll(turns <= 4 ? 4 : 2)
    for (u32 turn = 0; turn != turns; ++turn) {
      const u32 i = turn * per_turn + lane_index() * width, row = row_ + turn * rows_apart;
      if (count % per_turn == 0 || i < count)
        copy_words_async<4 * width>(to + 4 * i, from, static_cast<int>(turn * rows_apart) < rows_left_);
      from += row_stride_ * (rows_apart % Operand::scale_rows == 0
                                 ? rows_apart / Operand::scale_rows
                                 : (row + rows_apart) / Operand::scale_rows - row / Operand::scale_rows);
    }
  }

  void load_gathered(u32 to) const {
#pragma unroll
    for (u32 turn = 0; turn != turns; ++turn)
      if (const u32 i = 32 * turn + lane_index(); count % 32 == 0 || i < count)
        copy_words_async<4>(to + 4 * i, from_ + static_cast<u32>(sources_[turn]) / Operand::scale_rows * row_stride_,
                            sources_[turn] >= 0);
  }

  int sources_[turns > 0 ? turns : 1];
  i64 row_stride_, column_stride_, second_half_;
  u32 row_;
  int rows_left_;
  const float* from_;
};

template <class Config, bool InFours, class Cursor>
void load_scales_of_tile(const HopperProduct& product, const Cursor& work, const Corner& corner, Stage<Config>& stage) {
  const u32 first = work.first_step(), steps = work.steps();
  const bool exist = !Config::Tiles::vary_in_depth || first < product.work.k_steps;  // Not those of an empty group.
  TileScales<typename Config::A, InFours> a(product.a, product.work, corner, corner.row, first, exist);
  TileScales<typename Config::B, InFours> b(product.b, product.work, corner, corner.column, first, exist);
  wait_for_previous_kernel();  // Returns at once from the second tile on.
#pragma unroll 1
  for (u32 i = 1; i <= steps; ++i, stage.advance()) {
    stage.wait_until_empty();
    a.load(stage.a_scales());
    b.load(stage.b_scales());
    arrive_after_word_copies(stage.full_barrier());
    a.advance_to(first + i);
    b.advance_to(first + i);
  }
}

// The choice between the two loops depends on M, so it is not left to the kernel's source.
template <class Config, class Cursor>
void load_scales(const HopperProduct& product) {
  using A = TileScales<typename Config::A, true>;
  using B = TileScales<typename Config::B, true>;
  Stage<Config> stage;
  for (Cursor work(product.work); !work.done(); work.advance()) {
    const Corner corner = work.corner();
    if (A::suits(product.a, corner.row) && B::suits(product.b, corner.column))
      load_scales_of_tile<Config, true>(product, work, corner, stage);
    else if constexpr (A::gains_by_fours || B::gains_by_fours)
      load_scales_of_tile<Config, false>(product, work, corner, stage);
#pragma unroll 1
    for (int i = 0; i < Config::Output::input_stages; ++i, stage.advance()) {
      stage.wait_until_empty();
      arrive(stage.full_barrier());
    }
  }
  wait_for_word_copies();
}

}  // namespace stiletto::gpu
