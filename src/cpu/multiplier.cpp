#include "cpu/multiplier.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "runtime/integers.cuh"
#include "runtime/memory.h"

namespace stiletto::cpu {
namespace {

// A thread keeps its memory between calls, since fresh pages cost more than a small product does.
void* scratch(std::size_t bytes) {
  thread_local std::shared_ptr<void> memory;
  thread_local std::size_t capacity = 0;
  if (bytes > capacity) {
    memory = allocate(Device::host(), bytes);
    capacity = bytes;
    std::memset(memory.get(), 0, bytes);
  }
  return memory.get();
}

template <class Word>
class Multiplier {
 public:
  Multiplier(const Packer<Word>& packer, const Factors& factors, const Region& tile, const Wedge& wanted)
      : packer_(packer),
        kernel_(packer.microkernel),
        factors_(factors),
        rows_(tile.row_range()),
        columns_(tile.column_range()),
        wanted_(wanted),
        block_values_(std::int64_t{block_depth} * kernel_.values_per_word),
        keeps_sums_(factors.depth > block_values_),
        width_(even_part(columns_.count, block_columns, column_unit)),
        sums_pitch_(width_ + max_lanes) {
    const std::int64_t row_words = rows_.count * packed_row_pitch, panel_words = width_ * block_depth;
    const std::int64_t sum_rows = keeps_sums_ ? rows_.count * divide_up(columns_.count, width_) : band_rows;
    panels_ = static_cast<Word*>(scratch((panel_words + row_words + sum_rows * sums_pitch_) * sizeof(Word)));
    packed_rows_ = panels_ + panel_words;
    sums_ = packed_rows_ + row_words;
  }

  void run(const Receiver<Word>& receive) {
    do {
      depth_ = Range{0, factors_.depth}.piece(depth_.end(), block_values_);
      if (depth_of(rows_, columns_).count > 0) packer_.pack_rows(factors_.left, rows_, depth_, packed_rows_);
      for (std::int64_t first = columns_.first; first < columns_.end(); first += width_)
        multiply_block(columns_.piece(first, width_), receive);
    } while (depth_.end() < factors_.depth);
  }

 private:
  // The panels of a block take 256 KiB, which is half of the smaller L2 caches.
  static constexpr std::int64_t block_columns = 1024 / sizeof(Word);
  static_assert(block_columns <= max_value_columns);

  // The part of the current block of K in which these rows and columns have products that are not known to be 0.
  Range depth_of(Range rows, Range columns) const {
    return factors_.right.nonzero.trim(columns, factors_.left.nonzero.trim(rows, depth_));
  }

  void multiply_block(Range columns, const Receiver<Word>& receive) const {
    if (!wanted_.meets(rows_, columns)) return;
    if (depth_of(rows_, columns).count > 0) packer_.pack_panels(factors_.right, columns, depth_, panels_);
    const std::int64_t rows_before = (columns.first - columns_.first) / width_ * rows_.count;
    for (std::int64_t done = 0; done < rows_.count; done += band_rows) {
      const Range band = rows_.piece(rows_.first + done, band_rows);
      if (!wanted_.meets(band, columns)) continue;
      const Rows<Word> sums = {sums_ + (keeps_sums_ ? rows_before + done : 0) * sums_pitch_, sums_pitch_};
      for (std::int64_t row = 0; row < band.count; row += kernel_.rows)
        multiply_rows(band.piece(band.first + row, kernel_.rows), columns, sums.from(row, 0));
      if (depth_.end() == factors_.depth) receive(Region::of(band, columns), sums);
    }
  }

  void multiply_rows(Range rows, Range columns, Rows<Word> sums) const {
    const int per_word = kernel_.values_per_word;
    const Range all_words = {0, divide_up(depth_.count, per_word)};
    const bool is_full = !wanted_.triangle && !factors_.left.nonzero.triangle && !factors_.right.nonzero.triangle;
    const Word* a = packed_rows_ + (rows.first - rows_.first) * packed_row_pitch;
    const auto* next_rows = reinterpret_cast<const char*>(a + rows.count * packed_row_pitch);
    const std::int64_t bytes_per_panel = rows.count * packed_row_pitch * sizeof(Word) * kernel_.columns / width_;
    for (std::int64_t column = 0; column < columns.count; column += kernel_.columns) {
      if (rows.end() + rows.count <= rows_.end()) {
        for (std::int64_t byte = 0; byte < bytes_per_panel; byte += 64) __builtin_prefetch(next_rows + byte, 0, 2);
        next_rows += bytes_per_panel;
      }
      Range words = all_words;
      if (!is_full) {
        const Range panel = columns.piece(columns.first + column, kernel_.columns), needed = depth_of(rows, panel);
        if (!wanted_.meets(rows, panel) || (needed.count == 0 && depth_.first > 0)) continue;
        words = needed.count == 0 ? Range{}
                                  : Range::between((needed.first - depth_.first) / per_word,
                                                   divide_up(needed.end() - depth_.first, per_word));
      }
      kernel_.multiply(static_cast<int>(rows.count), static_cast<int>(words.count), a + words.first,
                       panels_ + column * all_words.count + words.first * kernel_.columns, sums.from(0, column),
                       depth_.first > 0);
    }
  }

  const Packer<Word>& packer_;
  const Microkernel<Word>& kernel_;
  const Factors& factors_;
  Range rows_, columns_, depth_;
  Wedge wanted_;
  std::int64_t block_values_;
  bool keeps_sums_;  // From one block of K to the next.
  std::int64_t width_, sums_pitch_;
  Word *panels_, *packed_rows_, *sums_;
};

}  // namespace

template <class Word>
void multiply_packed(const Packer<Word>& packer, const Factors& factors, const Region& tile, const Wedge& wanted,
                     const Receiver<Word>& receive) {
  if (wanted.meets(tile.row_range(), tile.column_range())) Multiplier<Word>(packer, factors, tile, wanted).run(receive);
}

template void multiply_packed(const Packer<float>&, const Factors&, const Region&, const Wedge&,
                              const Receiver<float>&);
template void multiply_packed(const Packer<double>&, const Factors&, const Region&, const Wedge&,
                              const Receiver<double>&);
template void multiply_packed(const Packer<std::int32_t>&, const Factors&, const Region&, const Wedge&,
                              const Receiver<std::int32_t>&);

}  // namespace stiletto::cpu
