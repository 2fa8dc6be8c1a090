// Loads and stores of neighbouring codes of one row. Each checks its own bounds, so a thread beyond an edge can run the
// same instructions as the others on whatever column it comes to.
#pragma once

#include "gpu/kernels/codes.cuh"
#include "gpu/kernels/standalone/arguments.cuh"
#include "tensor/shared_bytes.cuh"

namespace stiletto::gpu::standalone {

// A row of a tensor, as far as `width`.
template <int bits, class Column>
class Line {
 public:
  Line(const Strided& tensor, i64 batch, i64 row, Column line_width)
      : width(line_width), data_(static_cast<u8*>(tensor.data)), column_stride_(tensor.column_stride) {
    const i64 first = batch * tensor.batch_stride + row * tensor.row_stride;
    data_ += bits >= 8 ? first * (bits / 8) : (first >> 3) * bits;
    first_ = bits >= 8 ? 0 : first & 7;
  }

  // Has the address worked out here and now. The compiler would do that anew under the condition of each access.
  Line pinned() const {
    Line line = *this;
    asm volatile("" : "+l"(line.data_));
    __builtin_assume(__isGlobal(line.data_));
    return line;
  }

  void* data() const { return data_; }
  i64 index(i64 column, bool is_contiguous) const { return first_ + column * (is_contiguous ? 1 : column_stride_); }
  u8* packet(Column column) const { return data_ + (index(column, true) * bits >> 3); }

  // Into L2, for a contiguous line. That reads nothing: a later load still sees what the previous kernel wrote.
  void prefetch(Column column) const {
    if (column < width) asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(packet(column))));
  }

  template <Access access>
  bool holds_packet(Column column) const {
    return column < width && (!access.ragged || width - column >= access.count);
  }

  void store(i64 index, u64 code) const {
    if constexpr (bits >= 8)
      reinterpret_cast<Word<bits>*>(data_)[index] = static_cast<Word<bits>>(code);
    else
      Patch::of(bits, data_, index, code).apply();
  }

  Column width;

 private:
  u8* data_;
  i64 first_, column_stride_;
};

// Codes beyond the end of the line are 0.
template <Format format, Access access, class Column>
__forceinline__ Packet<format.bits, access.count> load_packet(const Line<format.bits, Column>& line, Column column) {
  constexpr int unit = access.unit, bytes = format.bits * access.count / 8;
  Packet<format.bits, access.count> codes;
  if constexpr (unit > 0) {
    if (line.template holds_packet<access>(column)) {
      const u8* const address = line.packet(column);
#pragma unroll
      for (int byte = 0; byte < bytes; byte += unit) {
        if constexpr (unit < 4) {
          codes.words[byte / 4] |= u32{*reinterpret_cast<const Word<8 * unit>*>(address + byte)} << byte % 4 * 8;
        } else {
          const auto part = *reinterpret_cast<const Packet<8, unit>*>(address + byte);
#pragma unroll
          for (int word = 0; word < unit / 4; ++word) codes.words[byte / 4 + word] = part.words[word];
        }
      }
      return codes;
    }
  }
  if constexpr (unit == 0 || access.ragged) {
#pragma unroll
    for (int i = 0; i < access.count; ++i)
      if (column + i < line.width)
        codes.put(i, load_element_code<format>(line.data(), line.index(static_cast<i64>(column) + i, unit > 0)));
  }
  return codes;
}

template <Format format, int count>
__forceinline__ Packet<format.bits, count> encode_values(const float (&values)[count]) {
  Packet<format.bits, count> codes;
  if constexpr (count > 1 && (format.bits == 8 || format.bits == 16)) {
#pragma unroll
    for (int i = 0; i < count; i += 2) codes.put(i, encode_two<format>(values[i], values[i + 1]));
  } else {
#pragma unroll
    for (int i = 0; i < count; ++i) codes.put(i, encode<format>(values[i]) & low_bits(format.bits));
  }
  return codes;
}

template <Format format, Access access, class Column>
__forceinline__ void store_packet(const Line<format.bits, Column>& line, Column column,
                                  const Packet<format.bits, access.count>& codes) {
  constexpr int unit = access.unit, bytes = format.bits * access.count / 8;
  if constexpr (unit > 0) {
    if (line.template holds_packet<access>(column)) {
      u8* const address = line.packet(column);
#pragma unroll
      for (int byte = 0; byte < bytes; byte += unit) {
        if constexpr (unit < 4) {
          using Part = Word<8 * unit>;
          *reinterpret_cast<Part*>(address + byte) = static_cast<Part>(codes.words[byte / 4] >> byte % 4 * 8);
        } else {
          Packet<8, unit> part;
#pragma unroll
          for (int word = 0; word < unit / 4; ++word) part.words[word] = codes.words[byte / 4 + word];
          *reinterpret_cast<Packet<8, unit>*>(address + byte) = part;
        }
      }
      return;
    }
  }
  if constexpr (unit == 0 || access.ragged) {
#pragma unroll
    for (int i = 0; i < access.count; ++i) {
      if (column + i >= line.width) break;
      line.store(line.index(static_cast<i64>(column) + i, unit > 0), codes.code(i));
    }
  }
}

}  // namespace stiletto::gpu::standalone
