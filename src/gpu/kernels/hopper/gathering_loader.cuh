// TMA cannot pick rows, so the spare warps copy those of a gathered operand, 16 bytes at a time and in TMA's swizzle.
#pragma once

#include "gpu/kernels/group_scan.cuh"
#include "gpu/kernels/hopper/stage_ring.cuh"

namespace stiletto::gpu {

// The row that row i of the product reads, or -1 for zeros.
inline int gathered_row(const HopperWork& work, u32 i, const Corner& tile) {
  return i < tile.end ? row_at(work.gather, i) : -1;
}

// A lane's part of one tile. Some lanes share a row, as many as leave each with few enough rows to remember.
template <class Config, class Operand>
class GatheredRows {
  static constexpr u32 threads = 32 * Config::gathering_warps;
  static constexpr u32 lanes_per_row = Operand::rows * 8 <= most_gathered_rows * threads ? 8 : 4;
  static constexpr u32 rows_apart = threads / lanes_per_row, turns = Operand::rows / rows_apart;
  static_assert(Operand::rows % rows_apart == 0 && turns <= most_gathered_rows);

 public:
  GatheredRows(const HopperProduct& product, const Corner& tile, u32 thread)
      : from_(product.gathered), row_(thread / lanes_per_row), piece_(thread % lanes_per_row) {
#pragma unroll
    for (u32 turn = 0; turn < turns; ++turn)
      sources_[turn] =
          gathered_row(product.work, (Config::swapped ? tile.column : tile.row) + row_ + turn * rows_apart, tile);
  }

  void load(u32 tile, u32 step) {
    const u32 byte = step * Operand::boxes * step_bytes + 16 * piece_;
    const u8* const start = static_cast<const u8*>(from_.data) + byte;
#pragma unroll
    for (u32 turn = 0; turn < turns; ++turn) {
      asm volatile("" : "+r"(sources_[turn]));  // Or each row's address is kept from step to step, and spills.
      const u8* const from = start + i64{sources_[turn]} * from_.row_bytes;
      const u32 to = tile + (row_ + turn * rows_apart) * step_bytes, swizzle = (row_ + turn * rows_apart % 8) % 8;
#pragma unroll
      for (u32 piece = 0; piece < 8 * Operand::boxes; piece += lanes_per_row)
        copy_line_piece_async(to + piece / 8 * Operand::rows * step_bytes + 16 * ((piece % 8 + piece_) ^ swizzle),
                              from + 16 * piece, sources_[turn] >= 0 && byte + 16 * piece < from_.length);
    }
  }

 private:
  const GatheredOperand& from_;
  u32 row_, piece_;
  int sources_[turns];
};

template <class Config, class Cursor>
void gather_rows(const HopperProduct& product, u32 thread) {
  Stage<Config> stage;
  for (Cursor work(product.work); !work.done(); work.advance()) {
    GatheredRows<Config, typename Config::Gathered> rows(product, work.corner(), thread);
#pragma unroll 1
    for (u32 step = 0; step < work.steps() + Config::Output::input_stages; ++step, stage.advance()) {
      stage.wait_until_empty();
      if (step < work.steps()) rows.load(Config::swapped ? stage.b() : stage.a(), step);
      arrive_after_word_copies(stage.full_barrier());
    }
  }
  wait_for_word_copies();
}

}  // namespace stiletto::gpu
