// Every loop holds one element in each 32-bit lane, and is made from its format's row at compile time. The loops rely
// on the default floating-point mode, which rounds to nearest.
#include "numeric/vectors.h"

#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "numeric/bulk.h"
#include "numeric/codes.cuh"
#include "numeric/rounding.cuh"
#include "numeric/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "numeric/vectors.cpp"
#include <hwy/foreach_target.h>  // Compiles this file once for each instruction set, so it precedes highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stiletto::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t max_lanes = 16;
constexpr hn::CappedTag<std::uint32_t, max_lanes> words;
constexpr hn::RebindToSigned<decltype(words)> integers;
constexpr hn::RebindToFloat<decltype(words)> floats;
using Words = hn::Vec<decltype(words)>;

constexpr u64 f32_sign = formats::f32.sign_bit(), f32_infinity = formats::f32.infinity_magnitude();

template <Format format>
using Code = hwy::UnsignedFromSize<divide_up(format.bits, 8)>;

HWY_INLINE Words splat(u64 bits) { return hn::Set(words, static_cast<std::uint32_t>(bits)); }

// For values below 2^31: x86 compares only signed lanes in one instruction.
HWY_INLINE auto exceeds(Words values, u64 limit) {
  return hn::RebindMask(words, hn::Gt(hn::BitCast(integers, values), hn::BitCast(integers, splat(limit))));
}

template <class Lane>
HWY_INLINE Words load_lanes(const u8* from) {
  const auto lanes = hn::LoadU(hn::Rebind<Lane, decltype(words)>(), reinterpret_cast<const Lane*>(from));
  if constexpr (sizeof(Lane) == 4)
    return hn::BitCast(words, lanes);
  else
    return hn::PromoteTo(words, lanes);
}

// For values that fit.
template <class Lane>
HWY_INLINE void store_lanes(Words values, u8* to) {
  const hn::Rebind<Lane, decltype(words)> lanes;
  if constexpr (sizeof(Lane) == 4)
    hn::StoreU(hn::BitCast(lanes, values), lanes, reinterpret_cast<Lane*>(to));
  else
    hn::StoreU(hn::DemoteTo(lanes, hn::BitCast(integers, values)), lanes, reinterpret_cast<Lane*>(to));
}

template <Format format>
HWY_INLINE Words widen_float(Words codes) {
  constexpr int dropped_bits = 23 - format.mantissa_bits;
  constexpr u64 last_number = format.max_magnitude() + (format.specials == Specials::infinity_and_nan ? 1 : 0);
  const Words magnitude = hn::And(hn::ShiftRight<format.padding_bits>(codes), splat(format.magnitude_mask()));
  Words single = hn::ShiftLeft<32 - format.bits>(codes);
  if constexpr (format.padding_bits > 0) single = hn::AndNot(splat(low_bits(format.padding_bits)), single);
  if constexpr (format.exponent_bits < 8) {
    constexpr auto smallest = static_cast<float>(decode(format, 1));
    const Words normal = hn::Add(hn::ShiftLeft<dropped_bits>(magnitude), splat(u64{127 - format.bias} << 23));
    const auto subnormal = hn::Mul(hn::ConvertTo(floats, hn::BitCast(integers, magnitude)), hn::Set(floats, smallest));
    Words value =
        hn::IfThenElse(exceeds(magnitude, low_bits(format.mantissa_bits)), normal, hn::BitCast(words, subnormal));
    if constexpr (format.specials == Specials::infinity_and_nan)
      value = hn::IfThenElse(exceeds(magnitude, format.max_magnitude()), splat(f32_infinity), value);
    single = hn::Or(value, hn::And(single, splat(f32_sign)));
  }
  if constexpr (format.specials == Specials::none) return single;
  return hn::IfThenElse(exceeds(magnitude, last_number), splat(formats::f32.nan_code()), single);
}

template <Format format>
HWY_INLINE Words widen_integer(Words codes) {
  auto values = hn::BitCast(integers, codes);
  if constexpr (format.is_signed) values = hn::ShiftRight<32 - format.bits>(hn::ShiftLeft<32 - format.bits>(values));
  return hn::BitCast(words, hn::ConvertTo(floats, values));
}

// The magnitudes of F32 at which a float's range ends.
struct Limits {
  u64 clamp;
  u64 last_number;  // Anything above becomes NaN.
};

template <Format format>
constexpr Limits limits_of(bool saturate) {
  constexpr u64 largest = round_to(formats::f32, unpack(format, format.max_magnitude() << format.padding_bits));
  constexpr u64 ulp = u64{1} << (23 - format.mantissa_bits);
  if (saturate || format.specials == Specials::none) return {largest, f32_infinity};
  // Without infinity the largest code is even, and so takes the tie.
  if (format.specials == Specials::nan_only) return {largest, largest + ulp / 2};
  return {largest + ulp, f32_infinity};
}

template <Format format>
HWY_INLINE Words narrow_float(Words single, Limits limits) {
  constexpr int dropped_bits = 23 - format.mantissa_bits;
  const Words magnitude = hn::AndNot(splat(f32_sign), single);
  const Words clamped = hn::Min(magnitude, splat(limits.clamp));
  Words code;
  if constexpr (format.exponent_bits == 8) {
    const Words odd = hn::And(hn::ShiftRight<dropped_bits>(clamped), splat(1));
    code = hn::ShiftRight<dropped_bits>(hn::Add(hn::Add(clamped, odd), splat(low_bits(dropped_bits - 1))));
    code = hn::ShiftLeft<format.padding_bits>(code);
  } else {
    // Adding a power of two whose ulp is the format's makes the adder round.
    constexpr u64 smallest_normal = u64{128 - format.bias} << 23;
    const Words binade = hn::Max(hn::And(clamped, splat(f32_infinity)), splat(smallest_normal));
    const Words addend = hn::Add(binade, splat(dropped_bits << 23));
    const Words sum = hn::BitCast(words, hn::Add(hn::BitCast(floats, clamped), hn::BitCast(floats, addend)));
    code = hn::Add(hn::Sub(sum, addend), hn::ShiftRight<dropped_bits>(hn::Sub(binade, splat(smallest_normal))));
  }
  code = hn::Or(code, hn::ShiftRight<32 - format.bits>(hn::Xor(single, magnitude)));
  return hn::IfThenElse(exceeds(magnitude, limits.last_number), splat(format.nan_code()), code);
}

template <Format format>
HWY_INLINE Words narrow_integer(Words single) {
  constexpr auto lowest = -static_cast<float>(format.sign_bit());
  constexpr auto highest = static_cast<float>(low_bits(format.bits) - format.sign_bit());
  const auto is_nan = exceeds(hn::AndNot(splat(f32_sign), single), f32_infinity);
  const auto value = hn::BitCast(floats, hn::IfThenZeroElse(is_nan, single));
  const auto clamped = hn::Min(hn::Max(value, hn::Set(floats, lowest)), hn::Set(floats, highest));
  // Around 1.5 * 2^23 an ulp is 1, and the low bits count in two's complement.
  return hn::And(hn::BitCast(words, hn::Add(clamped, hn::Set(floats, 0x1.8p23F))), splat(low_bits(format.bits)));
}

// The tail goes through a padded copy and the same instructions, so it cannot differ from the rest.
template <class From, class To, class Step>
HWY_INLINE void for_each_vector(const void* from, std::size_t count, void* to, Step step) {
  const auto* source = static_cast<const u8*>(from);
  auto* target = static_cast<u8*>(to);
  const std::size_t lanes = hn::Lanes(words);
  for (; count >= lanes; count -= lanes, source += lanes * sizeof(From), target += lanes * sizeof(To))
    step(source, target);
  if (count == 0) return;
  u8 padded_source[max_lanes * sizeof(From)] = {}, padded_target[max_lanes * sizeof(To)];
  std::memcpy(padded_source, source, count * sizeof(From));
  step(padded_source, padded_target);
  std::memcpy(target, padded_target, count * sizeof(To));
}

template <Format format>
void widen_run(const void* from, std::size_t count, float* to) {
  for_each_vector<Code<format>, float>(from, count, to, [](const u8* source, u8* target) HWY_ATTR {
    const Words codes = load_lanes<Code<format>>(source);
    if constexpr (format.is_float())
      store_lanes<float>(widen_float<format>(codes), target);
    else
      store_lanes<float>(widen_integer<format>(codes), target);
  });
}

template <Format format>
void narrow_run(const float* from, std::size_t count, void* to, [[maybe_unused]] bool saturate) {
  for_each_vector<float, Code<format>>(from, count, to, [=](const u8* source, u8* target) HWY_ATTR {
    const Words single = load_lanes<float>(source);
    if constexpr (format.is_float())
      store_lanes<Code<format>>(narrow_float<format>(single, limits_of<format>(saturate)), target);
    else
      store_lanes<Code<format>>(narrow_integer<format>(single), target);
  });
}

// Highway's own conversions of F64 treat overflow differently on some targets, and this loop keeps up with memory.
template <class From, class To, Format to_format>
void cast_run(const void* from, std::size_t count, void* to) {
  constexpr auto nan = __builtin_bit_cast(To, static_cast<Code<to_format>>(to_format.nan_code()));
  for (i64 i = 0; i < static_cast<i64>(count); ++i) {
    const auto value = load_word<From>(from, i);
    store_word(to, i, std::isnan(value) ? nan : static_cast<To>(value));
  }
}

// Joins neighbouring codes until they fill bytes. Four codes of 6 bits fill three.
template <int bits>
void pack_run(u8* codes, std::size_t count, u8* packed) {
  if constexpr (bits == 6) {
    for (std::size_t group = 0; group < count / 4; ++group) {
      u32 word = load_word<u32>(codes, static_cast<i64>(group));
      word = (word & 0x003f003f) | (word & 0x3f003f00) >> 2;
      word = (word & 0xfff) | (word >> 16) << 12;
      std::memcpy(packed + 3 * group, &word, 3);
    }
  } else {
    for_each_vector<u16, u8>(codes, count / 2, bits == 4 ? packed : codes, [](const u8* source, u8* target) HWY_ATTR {
      const Words pairs = load_lanes<u16>(source);
      store_lanes<u8>(hn::And(hn::Or(pairs, hn::ShiftRight<8 - bits>(pairs)), splat(low_bits(2 * bits))), target);
    });
    if constexpr (bits < 4) pack_run<2 * bits>(codes, count / 2, packed);
  }
}

template <int bits>
void unpack_run(const u8* packed, std::size_t count, u8* codes) {
  if constexpr (bits == 6) {
    for (std::size_t group = 0; group < count / 4; ++group) {
      u32 word = packed[3 * group] | packed[3 * group + 1] << 8 | packed[3 * group + 2] << 16;
      word = (word & 0xfff) | (word >> 12) << 16;
      store_word(codes, static_cast<i64>(group), (word & 0x003f003f) | (word & 0x0fc00fc0) << 2);
    }
  } else {
    // Pairs wait in the upper half, where the codes overwrite only those that have been read.
    if constexpr (bits < 4) unpack_run<2 * bits>(packed, count / 2, codes + count / 2);
    const u8* pairs = bits == 4 ? packed : codes + count / 2;
    for_each_vector<u8, u16>(pairs, count / 2, codes, [](const u8* source, u8* target) HWY_ATTR {
      const Words pair = load_lanes<u8>(source);
      store_lanes<u16>(hn::And(hn::Or(pair, hn::ShiftLeft<8 - bits>(pair)), splat(low_bits(bits) * 0x101)), target);
    });
  }
}

template <Format format>
constexpr VectorLoops make_loops() {
  VectorLoops loops;
  // Scales are few, and keep to the scalar code.
  constexpr bool is_narrow = format.is_float() ? format.is_signed && format.mantissa_bits < 23 : format.bits <= 16;
  if constexpr (is_narrow || format == formats::s32) loops.widen = widen_run<format>;
  if constexpr (is_narrow) loops.narrow = narrow_run<format>;
  if constexpr (format == formats::f64) {
    loops.widen = [](const void* from, std::size_t count, float* to) {
      cast_run<double, float, formats::f32>(from, count, to);
    };
    loops.narrow = [](const float* from, std::size_t count, void* to, bool) {
      cast_run<float, double, format>(from, count, to);
    };
  }
  if constexpr (format.bits < 8) {
    loops.unpack = unpack_run<format.bits>;
    loops.pack = pack_run<format.bits>;
  }
  return loops;
}

template <std::size_t... row>
constexpr std::array<VectorLoops, sizeof...(row)> make_table(std::index_sequence<row...> /*rows*/) {
  return {make_loops<type_rows[row].format>()...};
}

const VectorLoops* loops_of_target(DataType type) {
  static constexpr auto table = make_table(std::make_index_sequence<std::size(type_rows)>());
  return &table[static_cast<std::size_t>(type)];
}

template <bool large>
void split_run(const float* from, std::size_t count, float* to) {
  for_each_vector<float, float>(from, count, to, [](const u8* source, u8* target) HWY_ATTR {
    constexpr Limits finite = limits_of<formats::tf32>(true);
    const Words single = load_lanes<float>(source), magnitude = hn::AndNot(splat(f32_sign), single);
    const Words rounded = narrow_float<formats::tf32>(single, finite);
    if constexpr (large) {
      store_lanes<float>(hn::IfThenElse(hn::Eq(magnitude, splat(f32_infinity)), single, rounded), target);
    } else {
      const Words rest = hn::BitCast(words, hn::Sub(hn::BitCast(floats, single), hn::BitCast(floats, rounded)));
      store_lanes<float>(
          hn::IfThenZeroElse(exceeds(magnitude, f32_infinity - 1), narrow_float<formats::tf32>(rest, finite)), target);
    }
  });
}

void split_on_target(const float* from, std::size_t count, float* large, float* small) {
  split_run<true>(from, count, large);
  split_run<false>(from, count, small);
}

}  // namespace
}  // namespace stiletto::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stiletto {

HWY_EXPORT(loops_of_target);
HWY_EXPORT(split_on_target);

const VectorLoops& vector_loops(DataType type) { return *HWY_DYNAMIC_DISPATCH(loops_of_target)(row_of(type).type); }

void split_tf32(const float* from, std::int64_t count, float* large, float* small) {
  if (count > 0) HWY_DYNAMIC_DISPATCH(split_on_target)(from, count, large, small);
}

}  // namespace stiletto
#endif
