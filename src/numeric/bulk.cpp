#include "numeric/bulk.h"

#include <cstring>

#include "numeric/codes.cuh"
#include "numeric/rounding.cuh"
#include "numeric/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "numeric/bulk.cpp"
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

HWY_INLINE Words splat(u64 bits) { return hn::Set(words, static_cast<std::uint32_t>(bits)); }

// For values below 2^31: x86 compares only signed lanes in one instruction.
HWY_INLINE auto exceeds(Words values, u64 limit) {
  return hn::RebindMask(words, hn::Gt(hn::BitCast(integers, values), hn::BitCast(integers, splat(limit))));
}

template <const Format& format>
HWY_INLINE Words decode_lanes(Words codes) {
  constexpr int dropped_bits = 23 - format.mantissa_bits;
  const Words magnitude = hn::And(codes, splat(format.magnitude_mask()));
  Words single = hn::ShiftLeft<32 - format.bits>(codes);
  if constexpr (format.exponent_bits < 8) {
    const Words normal = hn::Add(hn::ShiftLeft<dropped_bits>(magnitude), splat(u64{127 - format.bias} << 23));
    const auto subnormal = hn::Mul(hn::ConvertTo(floats, hn::BitCast(integers, magnitude)),
                                   hn::Set(floats, static_cast<float>(decode(format, 1))));
    Words value =
        hn::IfThenElse(exceeds(magnitude, low_bits(format.mantissa_bits)), normal, hn::BitCast(words, subnormal));
    if constexpr (format.specials == Specials::infinity_and_nan)
      value = hn::IfThenElse(exceeds(magnitude, format.max_magnitude()), splat(0x7f800000), value);
    single = hn::Or(value, hn::And(single, splat(0x80000000)));
  }
  constexpr u64 last_number = format.max_magnitude() + (format.specials == Specials::infinity_and_nan ? 1 : 0);
  return hn::IfThenElse(exceeds(magnitude, last_number), splat(formats::f32.nan_code()), single);
}

template <const Format& format>
HWY_INLINE Words encode_lanes(Words single) {
  constexpr int dropped_bits = 23 - format.mantissa_bits;
  const Words magnitude = hn::And(single, splat(0x7fffffff));
  Words code;
  if constexpr (format.exponent_bits == 8) {
    const Words odd = hn::And(hn::ShiftRight<dropped_bits>(single), splat(1));
    code = hn::ShiftRight<dropped_bits>(hn::Add(hn::Add(single, odd), splat(low_bits(dropped_bits - 1))));
  } else {
    // Adding a power of two whose ulp is the format's makes the adder round.
    constexpr u64 smallest_normal = u64{128 - format.bias} << 23;
    constexpr u64 largest = round_to(formats::f32, unpack(format, format.max_magnitude()));
    constexpr u64 limit = largest + (saturates_by_default(format) ? 0 : 1 << dropped_bits);
    const Words clamped = hn::Min(magnitude, splat(limit));
    const Words binade = hn::Max(hn::And(clamped, splat(0x7f800000)), splat(smallest_normal));
    const Words addend = hn::Add(binade, splat(dropped_bits << 23));
    const Words sum = hn::BitCast(words, hn::Add(hn::BitCast(floats, clamped), hn::BitCast(floats, addend)));
    code = hn::Add(hn::Sub(sum, addend), hn::ShiftRight<dropped_bits>(hn::Sub(binade, splat(smallest_normal))));
    code = hn::Or(code, hn::ShiftRight<32 - format.bits>(hn::Xor(single, magnitude)));
  }
  return hn::IfThenElse(exceeds(magnitude, 0x7f800000), splat(format.nan_code()), code);
}

// The tail goes through a padded copy and the same instructions, so it cannot differ from the rest.
template <std::size_t from_bytes, std::size_t to_bytes, class Step>
HWY_INLINE void for_each_vector(const void* from, std::size_t count, void* to, Step step) {
  const auto* source = static_cast<const u8*>(from);
  auto* target = static_cast<u8*>(to);
  const std::size_t lanes = hn::Lanes(words);
  for (; count >= lanes; count -= lanes, source += lanes * from_bytes, target += lanes * to_bytes) step(source, target);
  if (count == 0) return;
  u8 padded_source[max_lanes * from_bytes] = {}, padded_target[max_lanes * to_bytes];
  std::memcpy(padded_source, source, count * from_bytes);
  step(padded_source, padded_target);
  std::memcpy(target, padded_target, count * to_bytes);
}

template <const Format& format>
void widen_run(const void* from, std::size_t count, float* to) {
  using Code = hwy::UnsignedFromSize<format.bits / 8>;
  for_each_vector<sizeof(Code), sizeof(float)>(from, count, to, [](const u8* source, u8* target) HWY_ATTR {
    const auto codes = hn::LoadU(hn::Rebind<Code, decltype(words)>(), reinterpret_cast<const Code*>(source));
    hn::StoreU(hn::BitCast(floats, decode_lanes<format>(hn::PromoteTo(words, codes))), floats,
               reinterpret_cast<float*>(target));
  });
}

template <const Format& format>
void narrow_run(const float* from, std::size_t count, void* to) {
  using Code = hwy::UnsignedFromSize<format.bits / 8>;
  for_each_vector<sizeof(float), sizeof(Code)>(from, count, to, [](const u8* source, u8* target) HWY_ATTR {
    const hn::Rebind<Code, decltype(words)> codes;
    const Words single = hn::BitCast(words, hn::LoadU(floats, reinterpret_cast<const float*>(source)));
    hn::StoreU(hn::DemoteTo(codes, hn::BitCast(integers, encode_lanes<format>(single))), codes,
               reinterpret_cast<Code*>(target));
  });
}

void widen_vectors(DataType type, const void* from, std::size_t count, float* to) {
  switch (type) {
    case DataType::f16: return widen_run<formats::f16>(from, count, to);
    case DataType::bf16: return widen_run<formats::bf16>(from, count, to);
    case DataType::e4m3: return widen_run<formats::e4m3>(from, count, to);
    case DataType::e5m2: return widen_run<formats::e5m2>(from, count, to);
    case DataType::f32: std::memcpy(to, from, count * sizeof(float)); return;
    case DataType::f64:
      for (i64 i = 0; i < static_cast<i64>(count); ++i)
        store_code(32, to, i, round_to(formats::f32, unpack(formats::f64, load_code(64, from, i))));
  }
}

void narrow_vectors(const float* from, std::size_t count, DataType type, void* to) {
  switch (type) {
    case DataType::f16: return narrow_run<formats::f16>(from, count, to);
    case DataType::bf16: return narrow_run<formats::bf16>(from, count, to);
    case DataType::e4m3: return narrow_run<formats::e4m3>(from, count, to);
    case DataType::e5m2: return narrow_run<formats::e5m2>(from, count, to);
    case DataType::f32: std::memcpy(to, from, count * sizeof(float)); return;
    case DataType::f64:
      for (i64 i = 0; i < static_cast<i64>(count); ++i)
        store_code(64, to, i, round_to(formats::f64, unpack(formats::f32, load_code(32, from, i))));
  }
}

}  // namespace
}  // namespace stiletto::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stiletto {

HWY_EXPORT(widen_vectors);
HWY_EXPORT(narrow_vectors);

void widen(DataType type, const void* from, std::int64_t first, std::int64_t count, float* to) {
  if (count <= 0) return;
  HWY_DYNAMIC_DISPATCH(widen_vectors)(type, static_cast<const u8*>(from) + first * (bits_of(type) / 8), count, to);
}

void narrow(const float* from, std::int64_t count, DataType type, void* to, std::int64_t first) {
  if (count <= 0) return;
  HWY_DYNAMIC_DISPATCH(narrow_vectors)(from, count, type, static_cast<u8*>(to) + first * (bits_of(type) / 8));
}

}  // namespace stiletto
#endif
