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
#include "runtime/vector_targets.h"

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

HWY_INLINE Words magnitude_of(Words single) { return hn::AndNot(splat(f32_sign), single); }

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

// Keeps the low bits of each value.
template <class Lane>
HWY_INLINE void store_lanes(Words values, u8* to) {
  const hn::Rebind<Lane, decltype(words)> lanes;
  if constexpr (sizeof(Lane) == 4)
    hn::StoreU(hn::BitCast(lanes, values), lanes, reinterpret_cast<Lane*>(to));
  else
    hn::StoreU(hn::TruncateTo(lanes, values), lanes, reinterpret_cast<Lane*>(to));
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
    single = format.is_signed ? hn::Or(value, hn::And(single, splat(f32_sign))) : value;
  } else if constexpr (!format.has_subnormals) {
    single = hn::Max(hn::ShiftLeft<23>(magnitude), splat(1 << 22));  // The lowest power of two is a subnormal of F32.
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
  const Words magnitude = magnitude_of(single);
  const Words clamped = hn::Min(magnitude, splat(limits.clamp));
  Words code;
  if constexpr (format.exponent_bits == 8) {
    const Words odd = hn::And(hn::ShiftRight<dropped_bits>(clamped), splat(1));
    code = hn::ShiftRight<dropped_bits>(hn::Add(hn::Add(clamped, odd), splat(low_bits(dropped_bits - 1))));
    code = hn::ShiftLeft<format.padding_bits>(code);
  } else {
    // Adding a number whose ulp is the format's makes the adder round, and leaves the significand in the low bits.
    // The addend's own low bits, an even number, turn F32's exponent into the format's. Only those bits are stored.
    constexpr u64 smallest_normal = u64{128 - format.bias} << 23;
    constexpr auto rebias = static_cast<Code<format>>(0 - (smallest_normal >> dropped_bits));
    const Words binade = hn::Max(hn::And(clamped, splat(f32_infinity)), splat(smallest_normal));
    const Words addend = hn::Add(binade, splat((dropped_bits << 23) + rebias));
    const Words sum = hn::BitCast(words, hn::Add(hn::BitCast(floats, clamped), hn::BitCast(floats, addend)));
    code = hn::Add(sum, hn::ShiftRight<dropped_bits>(binade));
  }
  code = hn::Or(code, hn::ShiftRight<32 - format.bits>(hn::Xor(single, magnitude)));
  return hn::IfThenElse(exceeds(magnitude, limits.last_number), splat(format.nan_code()), code);
}

template <Format format>
HWY_INLINE Words narrow_integer(Words single) {
  constexpr auto lowest = -static_cast<float>(format.sign_bit());
  constexpr auto highest = static_cast<float>(low_bits(format.bits) - format.sign_bit());
  const auto is_nan = exceeds(magnitude_of(single), f32_infinity);
  const auto value = hn::BitCast(floats, hn::IfThenZeroElse(is_nan, single));
  const auto clamped = hn::Min(hn::Max(value, hn::Set(floats, lowest)), hn::Set(floats, highest));
  // Around 1.5 * 2^23 an ulp is 1, and the low bits count in two's complement.
  return hn::And(hn::BitCast(words, hn::Add(clamped, hn::Set(floats, 0x1.8p23F))), splat(low_bits(format.bits)));
}

// The hardware's prefetchers stop at the end of each page.
HWY_INLINE void prefetch_ahead(const u8* address) {
  constexpr std::uintptr_t distance = 4096;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the sum may lie past the array, where a pointer may not go.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + distance));
}

// Stores step(lanes) for each vector of the run. The tail goes through a padded copy and the same step, so it cannot
// differ from the rest.
template <class From, class To, bool streams = false, class Step>
HWY_INLINE void map_lanes(const void* from, std::size_t count, void* to, Step step) {
  const auto* source = static_cast<const u8*>(from);
  auto* target = static_cast<u8*>(to);
  const std::size_t lanes = hn::Lanes(words);
  for (; count >= lanes; count -= lanes, source += lanes * sizeof(From), target += lanes * sizeof(To)) {
    prefetch_ahead(source);
    const Words result = step(load_lanes<From>(source));
    if constexpr (streams)
      hn::Stream(hn::BitCast(floats, result), floats, reinterpret_cast<float*>(target));
    else
      store_lanes<To>(result, target);
  }
  if (count == 0) return;
  u8 padded_source[max_lanes * sizeof(From)] = {}, padded_target[max_lanes * sizeof(To)];
  std::memcpy(padded_source, source, count * sizeof(From));
  store_lanes<To>(step(load_lanes<From>(padded_source)), padded_target);
  std::memcpy(target, padded_target, count * sizeof(To));
}

template <Format format, bool streams>
void widen_run(const void* from, std::size_t count, float* to) {
  map_lanes<Code<format>, float, streams>(from, count, to, [](Words codes) HWY_ATTR {
    if constexpr (format.is_float())
      return widen_float<format>(codes);
    else
      return widen_integer<format>(codes);
  });
}

template <Format format>
void narrow_run(const float* from, std::size_t count, void* to, [[maybe_unused]] bool saturate) {
  map_lanes<float, Code<format>>(from, count, to, [=](Words single) HWY_ATTR {
    if constexpr (format.is_float())
      return narrow_float<format>(single, limits_of<format>(saturate));
    else
      return narrow_integer<format>(single);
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
    map_lanes<u16, u8>(codes, count / 2, bits == 4 ? packed : codes,
                       [](Words pair) HWY_ATTR { return hn::Or(pair, hn::ShiftRight<8 - bits>(pair)); });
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
    map_lanes<u8, u16>(pairs, count / 2, codes, [](Words pair) HWY_ATTR {
      return hn::And(hn::Or(pair, hn::ShiftLeft<8 - bits>(pair)), splat(low_bits(bits) * 0x101));
    });
  }
}

template <Format format>
constexpr VectorLoops make_loops() {
  VectorLoops loops;
  // Scales are written seldom, and that keeps to the scalar code.
  constexpr bool is_narrow = format.is_float() ? format.is_signed && format.mantissa_bits < 23 : format.bits <= 16;
  if constexpr (is_narrow || format.bits == 8 || format == formats::s32) {
    loops.widen = widen_run<format, false>;
    loops.widen_past_cache = widen_run<format, true>;
  }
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

void large_parts_on_target(const void* from, std::size_t count, void* to) {
  static constexpr Limits finite = limits_of<formats::tf32>(true);
  map_lanes<float, float>(from, count, to, [](Words single) HWY_ATTR {
    const auto is_infinite = hn::Eq(magnitude_of(single), splat(f32_infinity));
    return hn::IfThenElse(is_infinite, single, narrow_float<formats::tf32>(single, finite));
  });
}

void small_parts_on_target(const void* from, std::size_t count, void* to) {
  static constexpr Limits finite = limits_of<formats::tf32>(true);
  map_lanes<float, float>(from, count, to, [](Words single) HWY_ATTR {
    const auto rest =
        hn::Sub(hn::BitCast(floats, single), hn::BitCast(floats, narrow_float<formats::tf32>(single, finite)));
    return hn::IfThenZeroElse(exceeds(magnitude_of(single), f32_infinity - 1),
                              narrow_float<formats::tf32>(hn::BitCast(words, rest), finite));
  });
}

}  // namespace
}  // namespace stiletto::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stiletto {

HWY_EXPORT(loops_of_target);
HWY_EXPORT(large_parts_on_target);
HWY_EXPORT(small_parts_on_target);

const VectorLoops& vector_loops(DataType type) { return *HWY_DYNAMIC_DISPATCH(loops_of_target)(row_of(type).type); }

void large_tf32_parts(const void* from, std::int64_t count, void* to) {
  HWY_DYNAMIC_DISPATCH(large_parts_on_target)(from, count, to);
}

void small_tf32_parts(const void* from, std::int64_t count, void* to) {
  HWY_DYNAMIC_DISPATCH(small_parts_on_target)(from, count, to);
}

}  // namespace stiletto
#endif
