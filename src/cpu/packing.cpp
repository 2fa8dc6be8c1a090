#include "cpu/packing.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "numeric/bulk.h"
#include "numeric/codes.cuh"

namespace stiletto::cpu {
namespace {

static_assert(block_depth <= max_value_columns);

// Memory is read along its contiguous axis, into a strip that fits the L1 cache. No panel is wider than this.
constexpr std::int64_t strip_rows = 2L * max_lanes;

template <class Word>
struct Strip {
  alignas(64) Word memory[strip_rows * packed_row_pitch];

  Rows<Word> rows() { return {memory, packed_row_pitch}; }
};

// The region itself if it needs no decoding, or else a copy of up to strip_rows.
template <class Real>
Rows<Real> values_of(const Kernels& kernels, const Factor& from, const Region& region, Strip<Real>& strip) {
  if (const std::optional<Rows<Real>> stored = values_in_place<Real>(from))
    return stored->from(region.row, region.column);
  read_values(kernels, from, region, strip.rows());
  return strip.rows();
}

void pack_pairs(const Kernels& kernels, const Factor& from, Range rows, Range depth, Rows<std::int32_t> to) {
  Strip<float> strip;
  for (std::int64_t done = 0; done < rows.count; done += strip_rows) {
    const Range part = rows.piece(rows.first + done, strip_rows);
    for (std::int64_t row = 0; row < part.count; ++row) to[done + row][(depth.count - 1) / 2] = 0;
    for (std::int64_t column = 0; column < depth.count; column += max_value_columns) {
      const Range columns = depth.piece(depth.first + column, max_value_columns);
      read_values(kernels, from, Region::of(part, columns), strip.rows());
      for (std::int64_t row = 0; row < part.count; ++row)
        narrow(strip.rows()[row], columns.count, DataType::s16, to[done + row], column);
    }
  }
}

void pack_decoded_bits(const Kernels& kernels, const Factor& from, std::int64_t row, Range depth, std::int32_t* to) {
  alignas(64) float values[max_value_columns];
  for (std::int64_t done = 0; done < depth.count; done += max_value_columns) {
    const Range columns = depth.piece(depth.first + done, max_value_columns);
    read_values<float>(kernels, from, Region::of({row, 1}, columns), {values});
    narrow(values, columns.count, DataType::b1, to, done);
  }
}

void pack_bits(const Kernels& kernels, const Factor& from, Range rows, Range depth, Rows<std::int32_t> to) {
  const Matrix& bits = from.elements;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    std::fill_n(to[row], divide_up(depth.count, 32), 0);
    const std::int64_t first = bits.offset(rows.first + row, depth.first);
    const bool is_copied = !from.gather && !from.windows && bits.column_stride == 1 && first % 8 == 0;
    const std::int64_t words = is_copied ? depth.count / 32 : 0;
    if (words > 0) std::memcpy(to[row], static_cast<const u8*>(bits.data) + first / 8, words * sizeof(std::int32_t));
    pack_decoded_bits(kernels, from, rows.first + row, Range::between(depth.first + 32 * words, depth.end()),
                      to[row] + words);
  }
}

}  // namespace

template <class Word>
void Packer<Word>::pack_rows(const Factor& from, Range rows, Range depth, Word* to) const {
  if constexpr (std::is_floating_point_v<Word>) {
    read_values<Word>(kernels, from, Region::of(rows, depth), {to, packed_row_pitch});
  } else if (microkernel.values_per_word == 2) {
    pack_pairs(kernels, from, rows, depth, {to, packed_row_pitch});
  } else {
    pack_bits(kernels, from, rows, depth, {to, packed_row_pitch});
  }
}

template <class Word>
void Packer<Word>::pack_panels(const Factor& from, Range rows, Range depth, Word* to) const {
  const Moves<Word>& moves = kernels.moves<Word>();
  const std::int64_t width = microkernel.columns, words = divide_up(depth.count, microkernel.values_per_word);
  const std::int64_t panel_size = words * width;
  if (rows.count % width != 0) std::fill_n(to + rows.count / width * panel_size, panel_size, Word{0});

  Strip<Word> strip;
  if constexpr (std::is_floating_point_v<Word>) {
    if (from.runs_down_columns()) {
      const Factor transposed = from.transposed();
      constexpr std::int64_t lines =
          8;  // That many runs through memory are prefetched, and meet in no set of the cache.
      for (std::int64_t done = 0; done < depth.count; done += lines) {
        const Region region = Region::of(depth.piece(depth.first + done, lines), rows);
        moves.deal(values_of(kernels, transposed, region, strip), region.rows, rows.count, {to + done * width, width},
                   panel_size);
      }
      return;
    }
  }
  for (std::int64_t done = 0; done < rows.count; done += width, to += panel_size) {
    const Range part = rows.piece(rows.first + done, width);
    if constexpr (std::is_floating_point_v<Word>) {
      moves.transpose(values_of(kernels, from, Region::of(part, depth), strip), part.count, words, {to, width});
    } else {
      pack_rows(from, part, depth, strip.memory);
      moves.transpose(strip.rows(), part.count, words, {to, width});
    }
  }
}

template struct Packer<float>;
template struct Packer<double>;
template struct Packer<std::int32_t>;

}  // namespace stiletto::cpu
