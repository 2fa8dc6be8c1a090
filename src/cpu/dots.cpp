#include "cpu/dots.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "cpu/prefetch.h"
#include "runtime/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// NOLINTBEGIN(misc-use-internal-linkage): kernels.cpp declares dot_kernels for each target.
HWY_BEFORE_NAMESPACE();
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

// A decoder takes a step in parts. `load` makes the Codes of one, and `vector` one of its `per_part` vectors of
// weights.
struct Decoder {
  using Codes = const std::uint8_t*;
  static constexpr int parts = 1, per_part = 8, interleave = 1;
  static constexpr int repeats = 1;  // A step is so many of the shortest, one after another.
  static constexpr bool has_zero_points = false, loads_ahead = false;
  static constexpr float gain = 1;

  explicit Decoder(const Dots& /*dots*/) {}
  static HWY_INLINE void load(const std::uint8_t* step, int /*part*/, Codes& codes) { codes = step; }
  // Whether the codes, which it has all loaded, have a NaN that it took for a number.
  static HWY_INLINE bool missed_nan(const std::uint8_t* /*codes*/, std::int64_t /*count*/) { return false; }
};

struct F32Decoder : Decoder {
  using Decoder::Decoder;
  static constexpr int bits = 32;

  static HWY_INLINE Floats vector(Codes codes, std::int64_t index) {
    return hn::BitCast(floats, hn::LoadU(bytes, codes + index * vector_bytes));
  }
};

struct Bf16Decoder : Decoder {
  using Decoder::Decoder;
  static constexpr int bits = 16, interleave = 2;

  static HWY_INLINE Floats vector(Codes codes, std::int64_t index) {
    const auto pairs = hn::BitCast(words, hn::LoadU(bytes, codes + index / 2 * vector_bytes));
    return hn::BitCast(floats, index % 2 == 0 ? hn::ShiftLeft<16>(pairs) : hn::And(pairs, hn::Set(words, ~0xffff)));
  }
};

struct F16Decoder : Decoder {
  using Decoder::Decoder;
  static constexpr int bits = 16;

  static HWY_INLINE Floats vector(Codes codes, std::int64_t index) {
    const auto half = hn::LoadU(hn::Half<decltype(bytes)>(), codes + index * vector_bytes / 2);
    return hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(floats)>(), half));
  }
};

// By way of F16, whose conversion is quick for subnormals too. E5M2 is its upper byte. E4M3 moves down by one bit,
// which leaves its exponent 8 too low, and makes a number of its NaN.
template <bool is_e4m3>
struct Fp8Decoder : Decoder {
  struct Codes {
    HWY_ALIGN std::uint8_t widened[2 * vector_bytes];
  };
  static constexpr int bits = 8, per_part = 4, interleave = 2;
  static constexpr bool loads_ahead = true;  // Its codes go through memory, which takes a while.
  static constexpr float gain = is_e4m3 ? 0x1p-8F : 1;

  explicit Fp8Decoder(const Dots& dots) : Decoder(dots), highest(hn::Zero(bytes)) {}

  HWY_INLINE void load(const std::uint8_t* step, int /*part*/, Codes& codes) {
    const Bytes all = hn::LoadU(bytes, step);
    auto odd = hn::BitCast(halves, all), even = hn::ShiftLeft<8>(odd);
    if constexpr (is_e4m3) {
      highest = hn::Max(highest, hn::Or(all, hn::Set(bytes, 0x80)));
      const auto without_second_sign = hn::Set(halves, ~0x407f);
      even = hn::ShiftRight<1>(even);
#if HWY_TARGET == HWY_AVX2
      // The same in one instruction, and on the multipliers: the shifters are shared with the conversions.
      even.raw = _mm256_maddubs_epi16(_mm256_set1_epi16(128), all.raw);
#endif
      even = hn::And(even, without_second_sign);
      odd = hn::And(hn::ShiftRight<1>(odd), without_second_sign);
    } else {
      odd = hn::And(odd, hn::Set(halves, ~0xff));
    }
    hn::Store(hn::BitCast(bytes, even), bytes, codes.widened);
    hn::Store(hn::BitCast(bytes, odd), bytes, codes.widened + vector_bytes);
#if HWY_ARCH_X86
    asm("" : "+m"(codes));  // It converts from memory twice as fast as from the halves of a register.
#endif
  }

  static HWY_INLINE Floats vector(const Codes& codes, int index) {
    return F16Decoder::vector(codes.widened, index % 2 * 2 + index / 2);
  }

  HWY_INLINE bool missed_nan(const std::uint8_t* codes, std::int64_t count) const {
    return is_e4m3 && !hn::AllFalse(bytes, hn::Eq(highest, hn::Set(bytes, 0xff))) &&
           (std::memchr(codes, 0x7f, count) != nullptr || std::memchr(codes, 0xff, count) != nullptr);
  }

  Bytes highest;
};

// A signed byte is moved to the top of its lane, which takes one instruction where extending its sign takes two.
template <bool subtracts>
struct S8Decoder : Decoder {
  using Decoder::Decoder;
  using Codes = Bytes;
  static constexpr int bits = 8, per_part = 4, interleave = 4;
  static constexpr bool has_zero_points = subtracts;
  static constexpr float gain = 0x1p24F, bias = 0;  // Loading takes the bias from each code.

  static HWY_INLINE void load(const std::uint8_t* step, int /*part*/, Codes& codes) { codes = hn::LoadU(bytes, step); }

  static HWY_INLINE Floats vector(Codes codes, int byte) {
    const auto all = hn::BitCast(words, codes);
    if (byte == 0) return hn::ConvertTo(floats, hn::ShiftLeft<24>(all));
    if (byte == 3) return hn::ConvertTo(floats, hn::And(all, hn::Set(words, ~0xffffff)));
    alignas(16) static constexpr std::int32_t choices[2][4] = {{0x01808080, 0x05808080, 0x09808080, 0x0d808080},
                                                               {0x02808080, 0x06808080, 0x0a808080, 0x0e808080}};
    return hn::ConvertTo(floats, hn::TableLookupBytesOr0(all, hn::LoadDup128(words, choices[byte - 1])));
  }
};

struct U8Decoder : S8Decoder<true> {
  using S8Decoder::S8Decoder;
  static constexpr float bias = 128;

  static HWY_INLINE void load(const std::uint8_t* step, int /*part*/, Codes& codes) {
    codes = hn::Xor(hn::LoadU(bytes, step), hn::Set(bytes, 0x80));
  }
};

// The parts are the low nibbles and the high ones.
template <bool subtracts>
struct NibbleDecoder : S8Decoder<subtracts> {
  static constexpr int bits = 4, parts = 2, interleave = 8;

  explicit NibbleDecoder(const Dots& dots)
      : S8Decoder<subtracts>(dots),
        table(hn::LoadDup128(bytes, reinterpret_cast<const std::uint8_t*>(dots.table.data()))) {}

  HWY_INLINE void load(const std::uint8_t* step, int part, Bytes& codes) const {
    const Bytes pairs = hn::LoadU(bytes, step);
    codes = hn::TableLookupBytes(table, part == 0 ? hn::And(pairs, hn::Set(bytes, 0xf)) : hn::ShiftRight<4>(pairs));
  }

  Bytes table;
};

// Where scale blocks are long enough, fewer scales are applied and fewer prefetches made.
template <class Format>
struct Twice : Format {
  using Format::Format;
  static constexpr int repeats = 2;
};

// In F64, which keeps sums of whole numbers exact.
HWY_INLINE double sum_of_lanes(Floats values) {
  const hn::ScalableTag<double> doubles;
  const auto upper = hn::UpperHalf(hn::Half<decltype(floats)>(), values);
  const auto pairs = hn::Add(hn::PromoteTo(doubles, hn::LowerHalf(values)), hn::PromoteTo(doubles, upper));
  return hn::GetLane(hn::SumOfLanes(doubles, pairs));
}

// The sums of `height` rows by `width` columns, in registers. Where there are fewer, the last is computed again. The
// products of a step are summed before they are scaled.
template <class Format, int height, int width>
HWY_INLINE void multiply_tile(const Dots& dots, int first_row, int first_column) {
  constexpr int shortest = Format::parts * Format::per_part, vectors = shortest * Format::repeats;
  constexpr int step = vectors * lanes, step_bytes = step * Format::bits / 8;
  const int block_shift = dots.block_shift;
  const bool lanes_differ = Format::interleave == vectors && step > 1 << block_shift;
  const auto lane_blocks =
      hn::IndicesFromVec(floats, hn::ShiftRightSame(hn::Mul(hn::Iota(words, 0), hn::Set(words, vectors)), block_shift));
  const auto of_lanes = [&](const float* values) HWY_ATTR {
    return lanes_differ ? hn::TableLookupLanes(hn::LoadU(floats, values), lane_blocks) : hn::Set(floats, *values);
  };
  // From a place in this tile's weights to the same one in the next tile's.
  const std::int64_t ahead = width * dots.weights.pitch;

  const float *activations[height], *scales[width], *zero_points[width];
  const std::uint8_t* weights[width];
  Floats totals[height][width];
#pragma GCC unroll 4
  for (int j = 0; j < width; ++j) {
    const int column = std::min(first_column + j, dots.columns - 1);
    weights[j] = dots.weights[column];
    scales[j] = dots.scales[column];
    zero_points[j] = dots.zero_points[column];
#pragma GCC unroll 4
    for (int i = 0; i < height; ++i) {
      activations[i] = dots.activations[std::min(first_row + i, dots.rows - 1)];
      totals[i][j] = hn::Zero(floats);
    }
  }

  Format decoder(dots);
  const std::int64_t steps = dots.steps;
  for (std::int64_t done = 0; done < steps; ++done) {
    const std::int64_t block = done * step >> block_shift;
    Floats sums[height][width], offsets[width];
    typename Format::Codes codes[Format::repeats][width];
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j) {
      prefetch(address_of(weights[j] + done * step_bytes, ahead), step_bytes);
      if constexpr (Format::has_zero_points)
        offsets[j] = hn::MulSub(of_lanes(zero_points[j] + block), hn::Set(floats, Format::gain),
                                hn::Set(floats, Format::bias * Format::gain));
    }
    const auto load = [&](int repeat, int part) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int j = 0; j < width; ++j)
        decoder.load(weights[j] + done * step_bytes + repeat * step_bytes / Format::repeats, part, codes[repeat][j]);
    };
#pragma GCC unroll 2
    for (int repeat = 0; Format::loads_ahead && repeat < Format::repeats; ++repeat) load(repeat, 0);
    // The columns take turns, since the additions of each one must wait for each other.
#pragma GCC unroll 16
    for (int turn = 0; turn < vectors; ++turn) {
      const int repeat = turn / shortest, part = turn % shortest / Format::per_part, index = turn % Format::per_part;
      const std::int64_t place = done * step + (repeat * shortest + index * Format::parts + part) * lanes;
      if (index == 0 && !Format::loads_ahead) load(repeat, part);
#pragma GCC unroll 4
      for (int j = 0; j < width; ++j) {
        Floats values = Format::vector(codes[repeat][j], index);
        if constexpr (Format::has_zero_points) values = hn::Sub(values, offsets[j]);
#pragma GCC unroll 4
        for (int i = 0; i < height; ++i) {
          const Floats activation = hn::Load(floats, activations[i] + place);
          sums[i][j] = hn::MulAdd(values, activation, turn == 0 ? hn::Zero(floats) : sums[i][j]);
        }
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j) {
      const Floats scale = of_lanes(scales[j] + block);
#pragma GCC unroll 4
      for (int i = 0; i < height; ++i) totals[i][j] = hn::MulAdd(sums[i][j], scale, totals[i][j]);
    }
  }

#pragma GCC unroll 4
  for (int j = 0; j < width; ++j) {
    const double poison = decoder.missed_nan(weights[j], steps * step) ? std::numeric_limits<double>::quiet_NaN() : 0;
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

template <class Format>
void multiply(const Dots& dots) {
  int row = 0;
  for (; dots.rows - row > 1; row += 4) multiply_rows<Format, 4, 2>(dots, row);
  if (row < dots.rows) multiply_rows<Format, 1, 4>(dots, row);
}

template <class Format>
constexpr DotKernel kernel = {Format::parts * Format::per_part * Format::repeats, lanes, Format::interleave,
                              Format::gain, multiply<Format>};

const DotKernels* narrower_kernels() {
#if HWY_TARGET == HWY_AVX3 && (HWY_TARGETS & HWY_AVX2)
  return N_AVX2::dot_kernels();
#else
  return nullptr;
#endif
}

}  // namespace

const DotKernels* dot_kernels() {
  static const DotKernels table = {kernel<F32Decoder>,
                                   kernel<F16Decoder>,
                                   kernel<Bf16Decoder>,
                                   kernel<Fp8Decoder<true>>,
                                   kernel<Fp8Decoder<false>>,
                                   {kernel<S8Decoder<false>>, kernel<S8Decoder<true>>},
                                   {kernel<U8Decoder>, kernel<U8Decoder>},
                                   {kernel<NibbleDecoder<false>>, kernel<NibbleDecoder<true>>},
                                   narrower_kernels()};
  static const DotKernels with_long_steps = [] {
    DotKernels all = table;
    all.e4m3 = kernel<Twice<Fp8Decoder<true>>>;
    all.e5m2 = kernel<Twice<Fp8Decoder<false>>>;
    all.s8[0] = kernel<Twice<S8Decoder<false>>>;
    all.narrower = &table;
    return all;
  }();
  return &with_long_steps;
}
#else
const DotKernels* dot_kernels() { return nullptr; }
#endif

}  // namespace stiletto::cpu::HWY_NAMESPACE
// NOLINTEND(misc-use-internal-linkage)
HWY_AFTER_NAMESPACE();
