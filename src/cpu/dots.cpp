#include "cpu/dots.h"

#include <algorithm>
#include <limits>

#include "runtime/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
// NOLINTBEGIN(misc-use-internal-linkage): kernels.cpp declares dot_kernels for each target.
namespace stiletto::cpu::HWY_NAMESPACE {

// Only these convert F16 in hardware.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> floats;
constexpr hn::ScalableTag<std::int32_t> words;
constexpr hn::ScalableTag<std::int16_t> halves;
constexpr hn::ScalableTag<std::uint8_t> bytes;
constexpr int lanes = hn::MaxLanes(floats), vector_bytes = 4 * lanes;
using Floats = hn::Vec<decltype(floats)>;
using Bytes = hn::Vec<decltype(bytes)>;

// A decoder follows one row of weights. `decode` calls use(index, weights) with each vector of a step, in which every
// weight is `gain` times too large.
struct Decoder {
  static constexpr bool is_interleaved = false, has_zero_points = false;
  static constexpr float gain = 1;

  HWY_INLINE void start(const Dots& /*dots*/) {}
  HWY_INLINE bool saw_nan() const { return false; }
};

struct F32Decoder : Decoder {
  static constexpr int vectors = 2, step_bytes = 2 * vector_bytes;

  template <class Use>
  HWY_INLINE void decode(const std::uint8_t* from, const Use& use) {
    use(0, hn::BitCast(floats, hn::LoadU(bytes, from)));
    use(1, hn::BitCast(floats, hn::LoadU(bytes, from + vector_bytes)));
  }
};

struct Bf16Decoder : Decoder {
  static constexpr int vectors = 2, step_bytes = vector_bytes;
  static constexpr bool is_interleaved = true;

  template <class Use>
  HWY_INLINE void decode(const std::uint8_t* from, const Use& use) {
    const auto pairs = hn::BitCast(words, hn::LoadU(bytes, from));
    use(0, hn::BitCast(floats, hn::ShiftLeft<16>(pairs)));
    use(1, hn::BitCast(floats, hn::And(pairs, hn::Set(words, -0x10000))));
  }
};

template <class Half>
HWY_INLINE Floats from_f16(Half codes) {
  return hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(floats)>(), codes));
}

struct F16Decoder : Decoder {
  static constexpr int vectors = 2, step_bytes = vector_bytes;

  template <class Use>
  HWY_INLINE void decode(const std::uint8_t* from, const Use& use) {
    const hn::Half<decltype(bytes)> half;
    use(0, from_f16(hn::LoadU(half, from)));
    use(1, from_f16(hn::LoadU(half, from + vector_bytes / 2)));
  }
};

// By way of F16, whose conversion is quick for subnormals too. E5M2 is its upper byte. E4M3 moves down by one bit,
// which leaves its exponent 8 too low, and makes a number of its NaN.
template <int exponent_bits>
struct Fp8Decoder : Decoder {
  static constexpr int vectors = 4, step_bytes = vector_bytes;
  static constexpr float gain = exponent_bits == 4 ? 0x1p-8F : 1;

  HWY_INLINE void start(const Dots& /*dots*/) { highest = hn::Zero(bytes); }
  HWY_INLINE bool saw_nan() const { return !hn::AllFalse(bytes, hn::Eq(highest, hn::Set(bytes, 0xff))); }

  template <class Use>
  HWY_INLINE void decode(const std::uint8_t* from, const Use& use) {
    if (exponent_bits == 4) highest = hn::Max(highest, hn::Or(hn::LoadU(bytes, from), hn::Set(bytes, 0x80)));
#pragma GCC unroll 2
    for (int part = 0; part < 2; ++part) {
      const auto* codes = reinterpret_cast<const std::int8_t*>(from) + part * vector_bytes / 2;
      auto wide = hn::ShiftLeft<3 + exponent_bits>(
          hn::PromoteTo(halves, hn::LoadU(hn::Rebind<std::int8_t, decltype(halves)>(), codes)));
      if (exponent_bits == 4) wide = hn::And(wide, hn::Set(halves, ~0x4000));
      use(2 * part, from_f16(hn::LowerHalf(wide)));
      use(2 * part + 1, from_f16(hn::UpperHalf(hn::Half<decltype(halves)>(), wide)));
    }
  }

  Bytes highest;
};

// A signed byte is moved to the top of its lane, which takes one instruction where extending its sign takes two.
template <bool subtracts>
struct IntegerDecoder : Decoder {
  static constexpr int step_bytes = vector_bytes;
  static constexpr bool is_interleaved = true, has_zero_points = subtracts;
  static constexpr float gain = 0x1p24F;

  template <int byte>
  HWY_INLINE Floats widen(Bytes codes) const {
    auto top = hn::BitCast(words, codes);
    if constexpr (byte == 0) {
      top = hn::ShiftLeft<24>(top);
    } else if constexpr (byte == 3) {
      top = hn::And(top, hn::Set(words, -0x1000000));
    } else {
      constexpr std::int32_t first = byte << 24 | 0x808080, next = 4 << 24;
      alignas(16) static constexpr std::int32_t choice[] = {first, first + next, first + 2 * next, first + 3 * next};
      top = hn::TableLookupBytesOr0(top, hn::LoadDup128(words, choice));
    }
    return subtracts ? hn::Sub(hn::ConvertTo(floats, top), zero_point) : hn::ConvertTo(floats, top);
  }

  template <class Use>
  HWY_INLINE void decode_bytes(Bytes codes, int first, int stride, const Use& use) const {
    use(first, widen<0>(codes));
    use(first + stride, widen<1>(codes));
    use(first + 2 * stride, widen<2>(codes));
    use(first + 3 * stride, widen<3>(codes));
  }

  HWY_INLINE void set_zero_points(Floats values) { zero_point = hn::Mul(values, hn::Set(floats, gain)); }

  Floats zero_point;
};

template <bool subtracts>
struct S8Decoder : IntegerDecoder<subtracts> {
  static constexpr int vectors = 4;

  template <class Use>
  HWY_INLINE void decode(const std::uint8_t* from, const Use& use) {
    this->decode_bytes(hn::LoadU(bytes, from), 0, 1, use);
  }
};

// Takes 128 from both the code and its zero point.
struct U8Decoder : IntegerDecoder<true> {
  static constexpr int vectors = 4;

  HWY_INLINE void set_zero_points(Floats values) {
    IntegerDecoder::set_zero_points(hn::Sub(values, hn::Set(floats, 128)));
  }

  template <class Use>
  HWY_INLINE void decode(const std::uint8_t* from, const Use& use) {
    decode_bytes(hn::Xor(hn::LoadU(bytes, from), hn::Set(bytes, 0x80)), 0, 1, use);
  }
};

template <bool subtracts>
struct NibbleDecoder : IntegerDecoder<subtracts> {
  static constexpr int vectors = 8;

  HWY_INLINE void start(const Dots& dots) {
    table = hn::LoadDup128(bytes, reinterpret_cast<const std::uint8_t*>(dots.table.data()));
  }

  template <class Use>
  HWY_INLINE void decode(const std::uint8_t* from, const Use& use) {
    const Bytes pairs = hn::LoadU(bytes, from);
    this->decode_bytes(hn::TableLookupBytes(table, hn::And(pairs, hn::Set(bytes, 0xf))), 0, 2, use);
    this->decode_bytes(hn::TableLookupBytes(table, hn::ShiftRight<4>(pairs)), 1, 2, use);
  }

  Bytes table;
};

// In F64, which keeps sums of whole numbers exact.
HWY_INLINE double sum_of_lanes(Floats values) {
  const hn::ScalableTag<double> doubles;
  const auto upper = hn::UpperHalf(hn::Half<decltype(floats)>(), values);
  const auto pairs = hn::Add(hn::PromoteTo(doubles, hn::LowerHalf(values)), hn::PromoteTo(doubles, upper));
  return hn::GetLane(hn::SumOfLanes(doubles, pairs));
}

// The sums of `height` rows by `width` columns, in registers. Where there are fewer, the last is computed again. The
// products of a block are summed before they are scaled.
template <class Format, int height, int width>
HWY_INLINE void multiply_tile(const Dots& dots, int first_row, int first_column) {
  constexpr int step = Format::vectors * lanes;
  const int block = 1 << dots.block_shift;
  const int steps_per_block = std::max(block / step, 1), blocks_per_step = std::max(step / block, 1);
  const auto lane_blocks = hn::IndicesFromVec(
      floats, hn::ShiftRightSame(hn::Mul(hn::Iota(words, 0), hn::Set(words, Format::vectors)), dots.block_shift));
  const auto of_lanes = [&](const float* values) HWY_ATTR {
    return blocks_per_step == 1 ? hn::Set(floats, *values)
                                : hn::TableLookupLanes(hn::LoadU(floats, values), lane_blocks);
  };
  const Floats correction = hn::Set(floats, dots.unit / Format::gain);
  // The same place in the next tile's weights.
  const auto ahead = static_cast<std::uintptr_t>(width * dots.weights.pitch);

  const float* activations[height];
  int columns[width];
  const std::uint8_t* weights[width];
  Format decoders[width];
  Floats totals[height][width];
#pragma GCC unroll 4
  for (int j = 0; j < width; ++j) {
    columns[j] = std::min(first_column + j, dots.columns - 1);
    weights[j] = dots.weights[columns[j]];
    decoders[j].start(dots);
#pragma GCC unroll 4
    for (int i = 0; i < height; ++i) {
      activations[i] = dots.activations[std::min(first_row + i, dots.rows - 1)];
      totals[i][j] = hn::Zero(floats);
    }
  }

  for (std::int64_t done = 0, blocks = 0; done < dots.steps; blocks += blocks_per_step) {
    Floats sums[height][width];
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j) {
      if constexpr (Format::has_zero_points)
        decoders[j].set_zero_points(of_lanes(dots.zero_points[columns[j]] + blocks));
#pragma GCC unroll 4
      for (int i = 0; i < height; ++i) sums[i][j] = hn::Zero(floats);
    }
    for (const std::int64_t end = std::min<std::int64_t>(done + steps_per_block, dots.steps); done < end; ++done) {
#pragma GCC unroll 4
      for (int j = 0; j < width; ++j) {
        const std::uint8_t* codes = weights[j] + done * Format::step_bytes;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the sum may lie past the array, where a pointer may not go.
        __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(codes) + ahead), 0, 2);
        decoders[j].decode(codes, [&](std::int64_t index, Floats values) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 4
          for (int i = 0; i < height; ++i)
            sums[i][j] = hn::MulAdd(values, hn::Load(floats, activations[i] + done * step + index * lanes), sums[i][j]);
        });
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j) {
      const Floats scales = of_lanes(dots.scales[columns[j]] + blocks);
#pragma GCC unroll 4
      for (int i = 0; i < height; ++i) totals[i][j] = hn::MulAdd(hn::Mul(sums[i][j], correction), scales, totals[i][j]);
    }
  }

#pragma GCC unroll 4
  for (int j = 0; j < width; ++j) {
    const double poison = decoders[j].saw_nan() ? std::numeric_limits<double>::quiet_NaN() : 0;
#pragma GCC unroll 4
    for (int i = 0; i < height; ++i)
      if (first_row + i < dots.rows && first_column + j < dots.columns)
        dots.sums[first_row + i][first_column + j] += sum_of_lanes(totals[i][j]) + poison;
  }
}

template <class Format, int height, int width>
HWY_NOINLINE void multiply_rows(const Dots& dots, int first_row) {
  for (int column = 0; column < dots.columns; column += width)
    multiply_tile<Format, height, width>(dots, first_row, column);
}

// Both shapes sum in the same order.
template <class Format>
void multiply(const Dots& dots) {
  int row = 0;
  for (; dots.rows - row > 1; row += 4) multiply_rows<Format, 4, 2>(dots, row);
  if (row < dots.rows) multiply_rows<Format, 1, 4>(dots, row);
}

template <class Format>
constexpr DotKernel kernel = {Format::vectors, lanes, Format::is_interleaved, Format::gain != 1, multiply<Format>};

}  // namespace

const DotKernels* dot_kernels() {
  static constexpr DotKernels table = {kernel<F32Decoder>,
                                       kernel<F16Decoder>,
                                       kernel<Bf16Decoder>,
                                       kernel<Fp8Decoder<4>>,
                                       kernel<Fp8Decoder<5>>,
                                       {kernel<S8Decoder<false>>, kernel<S8Decoder<true>>},
                                       {kernel<U8Decoder>, kernel<U8Decoder>},
                                       {kernel<NibbleDecoder<false>>, kernel<NibbleDecoder<true>>}};
  return &table;
}
#else
const DotKernels* dot_kernels() { return nullptr; }
#endif

}  // namespace stiletto::cpu::HWY_NAMESPACE
// NOLINTEND(misc-use-internal-linkage)
HWY_AFTER_NAMESPACE();
