// Loaders for a convolution's windows, and for a filter that is no plain matrix. They fill the same panels as ever.
#pragma once

#include "gpu/kernels/portable/panel_loader.cuh"

namespace stiletto::gpu::portable {

// What both have in common: the rows that a thread serves, for the whole tile.
template <class Config, class Operand, int Rows>
class MappedRows {
  using Code = Word<Operand::Map::stored.bits>;
  using Map = typename Operand::Map;

 public:
  MappedRows(const OperandArguments& operand, const Work<Config>& work, const TileRows<Operand>& rows, u32 first,
             u32 apart)
      : map_(operand.map), first_k_(work.depths.first), end_k_(work.depths.end) {
    const Code* const entry = operand.elements.at<Code>(work.batch, 0, 0);
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      const i64 row = rows.source(first + i * apart, {});
      exist_ |= u32{row >= 0} << i;
      rows_[i] = map_.rows.template of<Map::rows>(max(row, i64{0}));
      rows_[i].offset = reinterpret_cast<i64>(entry + rows_[i].offset);
    }
  }

  // Calls `visit(i, address, is_present)` for this place in a step, in each of the rows.
  template <class Visit>
  __forceinline__ void for_each(int step, u32 k, Visit visit) const {
    k += first_k_ + step * Config::depth;
    const Contribution part = map_.depth.template of<Map::depth>(k);
#pragma unroll
    for (int i = 0; i < Rows; ++i)
      visit(i, reinterpret_cast<const Code*>(rows_[i].offset) + part.offset,
            (k < end_k_) & (exist_ >> i & 1) & map_.template contains<Map::axes>(rows_[i], part));
  }

 private:
  const ElementMap& map_;
  const u32 first_k_, end_k_;
  u32 exist_ = 0;
  Contribution rows_[Rows];  // Their offsets are addresses.
};

// For pieces that are contiguous and aligned, and lie wholly inside or outside.
template <class Config, class Operand>
class WindowLoader {
  using Share = Pieces<Config, Operand>;

 public:
  WindowLoader(const OperandArguments& operand, const IndexArgument& /*gather*/, const Work<Config>& work,
               const TileRows<Operand>& rows)
      : rows_(operand, work, rows, Share::own_row(), Share::pass_rows) {}

  __forceinline__ void copy(u32 stage, int step) const {
    if (!Share::has_pieces()) return;
#pragma unroll
    for (int j = 0; j < Share::depth_passes; ++j)
      rows_.for_each(step, Share::own_k() + j * Share::pass_depth, [&](int i, const void* from, bool is_present) {
        copy_async<Share::piece_bytes>(
            stage + Panel<Operand>::moved(offset_, i * Share::pass_rows, j * Share::pass_depth), from, is_present);
      });
  }

 private:
  const MappedRows<Config, Operand, Share::row_passes> rows_;
  const u32 offset_ = Panel<Operand>::offset_of(Share::own_row(), Share::own_k());
};

// For any strides. A thread has one row, and takes its elements one by one; it also converts them, to F32 or F64.
template <class Config, class Operand>
class ElementLoader {
  static constexpr Format stored = Operand::Map::stored;
  static constexpr int bits = Operand::format.bits, per_word = bits < 32 ? 32 / bits : 1;

 public:
  ElementLoader(const OperandArguments& operand, const IndexArgument& /*gather*/, const Work<Config>& work,
                const TileRows<Operand>& rows)
      : row_(operand, work, rows, threadIdx.x % Operand::rows, 0) {}

  __forceinline__ void copy(u32 stage, int step) const {
#pragma unroll(bits == 8 ? 1 : 2)
    for (u32 k = threadIdx.x / Operand::rows * per_word; k < Config::depth;
         k += Config::threads / Operand::rows * per_word) {
      const u32 to = stage + Panel<Operand>::offset_of(threadIdx.x % Operand::rows, k);
      if constexpr (bits >= 32 && stored == Operand::format) {
        row_.for_each(step, k,
                      [&](int, const void* from, bool is_present) { copy_async<bits / 8>(to, from, is_present); });
      } else {
        Word<(bits < 32 ? 32 : bits)> word = 0;
#pragma unroll
        for (int i = 0; i < per_word; ++i)
          row_.for_each(step, k + i, [&](int, const auto* from, bool is_present) {
            const u64 code = is_present ? *from : 0;
            word |= stored == Operand::format ? code << i * bits
                                              : encode<Operand::format>(is_present ? decode<stored>(code) : 0);
          });
        shared_at<decltype(word)>(to) = word;
      }
    }
  }

 private:
  const MappedRows<Config, Operand, 1> row_;
};

}  // namespace stiletto::gpu::portable
