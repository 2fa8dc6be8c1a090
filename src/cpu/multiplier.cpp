#include "cpu/multiplier.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <type_traits>

#include "cpu/prefetch.h"
#include "runtime/integers.cuh"
#include "runtime/memory.h"

namespace stiletto::cpu {
namespace {

// A thread keeps its memory between calls, since fresh pages cost more than a small product does. Huge pages let the
// panels fill the L2 cache evenly.
void* scratch(std::size_t bytes) {
  constexpr std::size_t huge_page = 1 << 21;
  thread_local std::shared_ptr<void> memory;
  thread_local void* start = nullptr;
  thread_local std::size_t capacity = 0;
  if (bytes <= capacity) return start;
  const std::size_t unit = bytes < huge_page / 4 ? 256 : huge_page, size = round_up(bytes, unit);
  std::size_t room = size + unit;
  memory = allocate(Device::host(), room);
  start = memory.get();
  std::align(unit, size, start, room);
  capacity = size;
  if (unit == huge_page) madvise(start, size, MADV_HUGEPAGE);
  return std::memset(start, 0, size);
}

// What the first panel prefetches, and how many bytes further on each other one does.
struct Walk {
  Ahead first;
  std::int64_t share = 0;
};

// It stays in one place unless the rows are contiguous.
Walk ahead_in(const Matrix& matrix, std::int64_t row, std::int64_t column, std::int64_t columns_per_panel) {
  const int bits = bits_of(matrix.type);
  if (matrix.column_stride != 1) return {{address_of(&matrix)}};
  return {{matrix.address(row, column, bits), matrix.row_stride * bits / 8}, columns_per_panel * bits / 8};
}

template <class Word>
class Multiplier {
 public:
  Multiplier(const Packer<Word>& packer, const Factors& factors, const Task& task)
      : packer_(packer),
        kernel_(packer.microkernel),
        factors_(factors),
        rows_(task.tile.row_range()),
        columns_(task.tile.column_range()),
        wanted_(task.wanted),
        destination_(task.destination),
        block_values_(std::int64_t{block_depth} * kernel_.values_per_word),
        keeps_sums_(factors.depth > block_values_),
        keeps_rows_(columns_.count > block_columns),
        width_(even_part(columns_.count, block_columns, column_unit)),
        sums_pitch_(width_ + max_lanes) {
    const std::int64_t row_words = (keeps_rows_ ? rows_.count : band_rows) * packed_row_pitch;
    const std::int64_t panel_words = width_ * block_depth;
    const std::int64_t sum_rows = keeps_sums_ ? rows_.count * divide_up(columns_.count, width_) : band_rows;
    panels_ = static_cast<Word*>(scratch((panel_words + row_words + sum_rows * sums_pitch_) * sizeof(Word)));
    packed_rows_ = panels_ + panel_words;
    sums_ = packed_rows_ + row_words;
  }

  void run(const Receiver<Word>& receive) {
    do {
      depth_ = Range{0, factors_.depth}.piece(depth_.end(), block_values_);
      for (std::int64_t first = columns_.first; first < columns_.end(); first += width_)
        multiply_block(columns_.piece(first, width_), receive);
    } while (depth_.end() < factors_.depth);
  }

 private:
  static constexpr std::int64_t block_columns = block_row_bytes / sizeof(Word),
                                packed_row_bytes = packed_row_pitch * sizeof(Word);
  static_assert(block_columns <= max_value_columns);

  // The part of the current block of K in which these rows and columns have products that are not known to be 0.
  Range depth_of(Range rows, Range columns) const {
    return factors_.right.nonzero.trim(columns, factors_.left.nonzero.trim(rows, depth_));
  }
  bool has_products(Range rows, Range columns) const {
    return wanted_.meets(rows, columns) && depth_of(rows, columns).count > 0;
  }

  void multiply_block(Range columns, const Receiver<Word>& receive) const {
    if (has_products(rows_, columns)) packer_.pack_panels(factors_.right, columns, depth_, panels_);
    const bool packs_rows = columns.first == columns_.first, ends_sums = depth_.end() == factors_.depth;
    const std::int64_t rows_before = (columns.first - columns_.first) / width_ * rows_.count;
    for (std::int64_t done = 0; done < rows_.count; done += band_rows) {
      const Range band = rows_.piece(rows_.first + done, band_rows);
      Word* const rows = packed_rows_ + (keeps_rows_ ? done : 0) * packed_row_pitch;
      if (packs_rows && has_products(band, columns_)) packer_.pack_rows(factors_.left, band, depth_, rows);
      if (!wanted_.meets(band, columns)) continue;
      const Rows<Word> sums = {sums_ + (keeps_sums_ ? rows_before + done : 0) * sums_pitch_, sums_pitch_};
      for (std::int64_t row = 0; row < band.count; row += kernel_.rows)
        multiply_rows(band.piece(band.first + row, kernel_.rows), columns, rows + row * packed_row_pitch,
                      sums.from(row, 0));
      if (ends_sums) receive(Region::of(band, columns), sums);
    }
  }

  // The first block of columns fetches what the next band will pack, and the others the next rows that it has packed.
  Walk operand_ahead(Range rows, Range columns, const Word* a) const {
    const std::int64_t panels = block_columns / kernel_.columns;
    if (columns.first != columns_.first)
      return {{address_of(a, rows.count * packed_row_bytes), packed_row_bytes},
              block_depth * std::int64_t{sizeof(Word)} / panels};
    if (factors_.left.gather || factors_.left.windows) return {{address_of(a)}};
    return ahead_in(factors_.left.elements, rows.first + band_rows, depth_.first, block_values_ / panels);
  }

  void multiply_rows(Range rows, Range columns, const Word* a, Rows<Word> sums) const {
    const int per_word = kernel_.values_per_word;
    const Range all_words = {0, divide_up(depth_.count, per_word)};
    const bool is_full = !wanted_.triangle && !factors_.left.nonzero.triangle && !factors_.right.nonzero.triangle;
    const auto [operand, operand_share] = operand_ahead(rows, columns, a);
    const auto [output, output_share] = depth_.end() == factors_.depth
                                            ? ahead_in(destination_, rows.first, columns.first, kernel_.columns)
                                            : Walk{{address_of(a)}};
    for (std::int64_t column = 0, call = 0; column < columns.count; column += kernel_.columns, ++call) {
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
                       depth_.first > 0, {operand.first + call * operand_share, operand.pitch},
                       {output.first + call * output_share, output.pitch});
    }
  }

  const Packer<Word>& packer_;
  const Microkernel<Word>& kernel_;
  const Factors& factors_;
  Range rows_, columns_, depth_;
  Wedge wanted_;
  Matrix destination_;
  std::int64_t block_values_;
  bool keeps_sums_, keeps_rows_;  // From one block of K to the next, and from one of columns to the next.
  std::int64_t width_, sums_pitch_;
  Word *panels_, *packed_rows_, *sums_;
};

// For so few rows, a B whose rows are contiguous is not worth packing. The sums are the same, bit for bit.
constexpr std::int64_t most_unpacked_rows = 16;

template <class Real>
void multiply_unpacked(const Packer<Real>& packer, const Factors& factors, const Region& tile,
                       const Receiver<Real>& receive) {
  constexpr std::int64_t lines = 8;  // Of B, which are read side by side.
  const Kernels& kernels = packer.kernels;
  const Factor b = factors.right.transposed();
  const std::optional<Rows<Real>> in_place = values_in_place<Real>(b);
  const std::int64_t pitch = round_up(tile.columns, column_unit) + max_lanes, size = tile.rows * pitch;
  auto* const memory = static_cast<Real*>(scratch((2 * size + (lines + tile.rows) * packed_row_pitch) * sizeof(Real)));
  const Rows<Real> totals = {memory, pitch}, sums = {memory + size, pitch},
                   strip = {memory + 2 * size, packed_row_pitch};
  Real* const a = strip[lines];
  std::fill_n(memory, 2 * size + lines * packed_row_pitch, Real{0});

  for (std::int64_t start = 0; start < factors.depth; start += block_depth) {
    const Range block = Range{0, factors.depth}.piece(start, block_depth);
    packer.pack_rows(factors.left, tile.row_range(), block, a);
    for (std::int64_t first = block.first; first < block.end(); first += lines)
      for (std::int64_t done = 0; done < tile.columns; done += max_value_columns) {
        const Region part =
            Region::of(block.piece(first, lines), tile.column_range().piece(tile.column + done, max_value_columns));
        const bool is_decoded = !in_place || part.columns % column_unit != 0;
        if (is_decoded) read_values(kernels, b, part, strip);
        std::get<AddRows<Real>>(kernels.micro.add_rows)(
            static_cast<int>(tile.rows), static_cast<int>(part.rows), round_up(part.columns, column_unit),
            a + (first - start), is_decoded ? strip : in_place->from(part.row, part.column), sums.from(0, done));
      }
    kernels.loops<Real>().apply(epilogue::Primitive::add, {{{totals.data}, {sums.data}}}, 1, size, totals);
    std::fill_n(sums.data, size, Real{0});
  }
  receive(tile, totals);
}

}  // namespace

template <class Word>
void multiply_tile(const Packer<Word>& packer, const Factors& factors, const Task& task,
                   const Receiver<Word>& receive) {
  if (!task.wanted.meets(task.tile.row_range(), task.tile.column_range())) return;
  if constexpr (std::is_floating_point_v<Word>) {
    const bool has_zeros = factors.left.nonzero.triangle || factors.right.nonzero.triangle;
    if (task.tile.rows <= most_unpacked_rows && factors.right.runs_down_columns() && !has_zeros)
      return multiply_unpacked(packer, factors, task.tile, receive);
  }
  Multiplier<Word>(packer, factors, task).run(receive);
}

template void multiply_tile(const Packer<float>&, const Factors&, const Task&, const Receiver<float>&);
template void multiply_tile(const Packer<double>&, const Factors&, const Task&, const Receiver<double>&);
template void multiply_tile(const Packer<std::int32_t>&, const Factors&, const Task&, const Receiver<std::int32_t>&);

}  // namespace stiletto::cpu
