// Brings scales, zero points or positions of any type, strides and block shape into each stage, as one word for each
// row of the panel and each segment of the step. They wait in registers for a step.
#pragma once

#include "gpu/kernels/portable/panel.cuh"
#include "gpu/kernels/portable/work.cuh"

namespace stiletto::gpu::portable {

template <class Operand, class Part>
constexpr u32 block_value_offset(u32 segment, u32 row) {
  return Part::first_byte + (segment * Operand::rows + row) * 4;
}

template <class Config, class Operand, class Part>
class BlockLoader {
  static constexpr int bits = Part::format.bits, segments = Config::depth / Part::segment_depth;
  static constexpr int pass_segments = Config::threads / Operand::rows, passes = divide_up(segments, pass_segments);
  // Nothing else has this format. Positions stay as they are, and the rest become F32.
  static constexpr bool is_positions = Part::format == formats::u32;
  using Code = Word<(bits < 8 ? 8 : bits)>;

 public:
  BlockLoader(const Strided& values, const IndexArgument& gather, const Work<Config>& work,
              const TileRows<Operand>& rows)
      : values_(values), first_(static_cast<u64>(work.depths.first - work.depths.origin) / Part::segment_depth) {
    const i64 row = rows.source(threadIdx.x % Operand::rows, gather);
    count_ = row >= 0 ? work.depths.steps(Part::segment_depth) : 0;
    start_ = work.batch * values.batch_stride + row / Operand::block_rows * values.row_stride +
             rows.blocks_before * values.column_stride;
  }

  // What lies beyond an edge gets the code 0, which is finite, or positions that are valid.
  void fetch(int step) {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      const u32 segment = step * segments + segment_of(pass);
      const i64 index = index_of(segment);
      codes_[pass] = static_cast<Code>(is_positions ? 0x44444444 : 0), shifts_[pass] = index * bits & 7;
      load_if(segment < count_ && segment_of(pass) < segments, address_of(index), codes_[pass]);
    }
  }

  void publish(u32 stage) const {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      const u32 code = codes_[pass] >> shifts_[pass] & low_bits(bits);
      if (segment_of(pass) < segments)
        shared_at<u32>(stage + block_value_offset<Operand, Part>(segment_of(pass), threadIdx.x % Operand::rows)) =
            is_positions ? code : __float_as_uint(decode<Part::format>(code));
    }
  }

 private:
  static u32 segment_of(int pass) { return threadIdx.x / Operand::rows + pass * pass_segments; }

  // A block that is not made of whole segments has all of K.
  static u32 block_of(u32 segment) {
    constexpr i64 per_block = Operand::block_depth / Part::segment_depth;
    if constexpr (per_block == 0 || per_block >> 32 != 0 || Operand::block_depth % Part::segment_depth != 0)
      return 0;
    else
      return segment / static_cast<u32>(per_block);
  }

  i64 index_of(u32 segment) const { return start_ + block_of(first_ + segment) * values_.column_stride; }
  const void* address_of(i64 index) const {
    return static_cast<const u8*>(values_.data) + (bits < 8 ? index * bits >> 3 : index * (bits / 8));
  }

  const Strided& values_;
  const u32 first_;  // Segment, from the origin of the blocks.
  u32 count_;        // Of the segments that exist in this thread's row.
  i64 start_;
  Code codes_[passes];
  u32 shifts_[passes];
};

template <class Config, class Operand>
class BlockLoader<Config, Operand, Absent> {
 public:
  BlockLoader(const Strided&, const IndexArgument&, const Work<Config>&, const TileRows<Operand>&) {}

  void fetch(int) {}
  void publish(u32) const {}
};

}  // namespace stiletto::gpu::portable
