// Brings an operand's panel of each step into shared memory, in pieces of 16 bytes, or of one F32 if it transposes.
//
// A whole step of aligned lines takes one cp.async for each piece, and little else. Every other step takes a slow loop
// that serves any strides and edges. Beyond an edge a panel has zeros.
#pragma once

#include "gpu/kernels/portable/panel.cuh"
#include "gpu/kernels/portable/work.cuh"

namespace stiletto::gpu::portable {

// Which pieces of a panel a thread copies.
template <class Config, class Operand>
struct Pieces {
  static constexpr bool k_major = Operand::k_major;
  static constexpr int bits = Operand::format.bits, depth = Config::depth / (is_sparse<Operand> ? 2 : 1);
  static constexpr int piece_bytes = Operand::transposes ? 4 : 16, per_piece = 8 * piece_bytes / bits;
  static constexpr int lines = k_major ? Operand::rows : depth;
  static constexpr int pieces_per_line = (k_major ? depth : Operand::rows) / per_piece;

  // In each pass the threads cover so many lines, with eight or more neighbours along each.
  static constexpr int most_along = Config::threads / lines > 8 ? Config::threads / lines : 8;
  static constexpr int along = pieces_per_line < most_along ? pieces_per_line : most_along;
  static constexpr int pass_lines = Config::threads / along;
  static constexpr int pass_rows = k_major ? pass_lines : along * per_piece;
  static constexpr int pass_depth = k_major ? along * per_piece : pass_lines;
  static constexpr int row_passes = divide_up(Operand::rows, pass_rows);
  static constexpr int depth_passes = divide_up(depth, pass_depth);

  static u32 own_line() { return threadIdx.x / along; }
  static u32 own_row() { return k_major ? own_line() : threadIdx.x % along * per_piece; }
  static u32 own_k() { return k_major ? threadIdx.x % along * per_piece : own_line(); }
  static bool has_pieces() { return pass_lines <= lines || own_line() < lines; }
};

template <class Config, class Operand>
class PanelLoader {
  using Share = Pieces<Config, Operand>;
  static constexpr bool k_major = Operand::k_major, is_mapped = Operand::gathers || Operand::is_gated;
  static constexpr int bits = Share::bits, depth = Share::depth, per_piece = Share::per_piece;

 public:
  PanelLoader(const OperandArguments& operand, const IndexArgument& gather, const Work<Config>& work,
              const TileRows<Operand>& rows)
      : elements_(operand.elements),
        gather_(gather),
        work_(work),
        rows_(rows),
        rows_left_(rows.left(Share::own_row())) {
    const i64 first = stored(work.depths.first);
    const i64 starts = k_major ? first : rows.first | rows.left(0) | (Operand::is_gated ? rows.end : 0);
    whole_steps_ = operand.is_aligned && starts % per_piece == 0 ? work.depths.whole_steps(Config::depth) : 0;
    const i64 index = work.batch * elements_.batch_stride +
                      (is_mapped ? 0 : rows.first + Share::own_row()) * row_stride() +
                      (first + Share::own_k()) * depth_stride();
    next_ = static_cast<const u8*>(elements_.data) + bytes_of(index);
    if constexpr (is_mapped)
#pragma unroll
      for (int i = 0; i < Share::row_passes; ++i)
        sources_[i] = static_cast<int>(rows.source(Share::own_row() + i * Share::pass_rows, gather));
  }

  // For each step in turn.
  void copy(u32 stage, int step) {
    if (__builtin_expect(step >= whole_steps_, false)) return copy_carefully(stage, step);
    if (!Share::has_pieces()) return;
#pragma unroll
    for (int i = 0; i < Share::row_passes; ++i) {
      const u8* const row = next_ + (is_mapped ? sources_[i] : i * Share::pass_rows) * bytes_of(row_stride());
#pragma unroll
      for (int j = 0; j < Share::depth_passes; ++j)
        copy_async<Share::piece_bytes>(
            stage + Panel<Operand>::moved(offset_, i * Share::pass_rows, j * Share::pass_depth),
            row + j * bytes_of(Share::pass_depth * depth_stride()),
            is_mapped ? sources_[i] >= 0 : i * Share::pass_rows < rows_left_);
    }
    next_ += bytes_of(depth * depth_stride());
  }

 private:
  static i64 bytes_of(i64 elements) { return bits >= 8 ? elements * (bits / 8) : elements * bits >> 3; }

  // How many values a row has for so much of K. A sparse one keeps two of every four, or of TF32 one of every two.
  static i64 stored(i64 k) { return !is_sparse<Operand> ? k : bits == 32 ? (k + 1) >> 1 : (k + 3) >> 2 << 1; }

  // If the lines are aligned.
  i64 row_stride() const { return k_major ? elements_.row_stride : 1; }
  i64 depth_stride() const { return k_major ? 1 : elements_.column_stride; }

  void copy_carefully(u32 stage, int step) const {
    const i64 first = stored(work_.depths.first) + i64{step} * depth;
    const int depth_left = static_cast<int>(min(stored(work_.depths.end) - first, i64{depth}));
#pragma unroll 1
    for (u32 piece = threadIdx.x; piece < Share::lines * Share::pieces_per_line; piece += Config::threads) {
      const u32 line = piece / Share::pieces_per_line, place = piece % Share::pieces_per_line * per_piece;
      const u32 r = k_major ? line : place, k = k_major ? place : line;
      const i64 row = rows_.source(r, gather_);
      const int count = row < 0 || k >= depth_left ? 0 : min(k_major ? depth_left - int(k) : rows_.left(r), per_piece);
      const i64 index =
          work_.batch * elements_.batch_stride + row * elements_.row_stride + (first + k) * elements_.column_stride;
      copy_piece(stage + Panel<Operand>::offset_of(r, k), index, count);
    }
  }

  // The first `count` elements from `index` on, and zeros after them.
  void copy_piece(u32 to, i64 index, int count) const {
    const u8* from = static_cast<const u8*>(elements_.data) + bytes_of(index);
    const i64 stride = k_major ? elements_.column_stride : elements_.row_stride;
    if constexpr (bits >= 32) {
#pragma unroll
      for (int i = 0; i < per_piece; ++i)
        copy_async<bits / 8>(to + i * bits / 8, from + bytes_of(i * stride), i < count);
    } else if (stride == 1 && (index | count) * bits % 8 == 0 && reinterpret_cast<u64>(from) % 16 == 0) {
      copy_start_async(to, from, count * bits / 8);
    } else {
      constexpr int per_word = 32 / bits;
#pragma unroll 1
      for (int first = 0; first < per_piece; first += per_word) {
        u32 word = 0;
#pragma unroll(bits >= 8 ? per_word : 1)
        for (int i = 0; i < per_word; ++i)
          if (first + i < count)
            word |= load_element_code<Operand::format>(elements_.data, index + (first + i) * stride) << i * bits;
        shared_at<u32>(to + first * bits / 8) = word;
      }
    }
  }

  const Strided& elements_;
  const IndexArgument& gather_;
  const Work<Config>& work_;
  const TileRows<Operand>& rows_;
  const u32 offset_ = Panel<Operand>::offset_of(Share::own_row(), Share::own_k());
  const int rows_left_;
  int whole_steps_;
  const u8* next_;  // This thread's first piece of the next step; if rows are mapped, that of row 0.
  int sources_[is_mapped ? Share::row_passes : 1];
};

}  // namespace stiletto::gpu::portable
