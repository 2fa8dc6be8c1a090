// Conversion on the GPU, of codes in registers. Device code only.
//
//   constexpr Conversion conversion = ...;                    // source_of(plan.conversion), from conversion.h
//   auto from = *static_cast<const Packet<16, 8>*>(address);  // Eight codes of 16 bits, in one load.
//   auto to = convert_packet<conversion>(from, plan.values, index_of_the_first);
//
// A quantizer calls the two halves, decode_packet and encode_packet, and scales the floats between them.
// The results are those of conversion.cuh, bit for bit. Rounding to nearest even uses the packed instructions where
// they exist, and a few float operations elsewhere. So does any mode of BF16 and TF32. The rest takes some tens of
// integer operations per code.
#pragma once

#include "numeric/conversion.cuh"
#include "numeric/elements.cuh"

namespace stiletto {

// `count` codes, packed as in memory. If they fill whole words, memory aligned like a Packet can be used as one.
// Indices must be constants once loops are unrolled, or the words leave their registers.
template <int bits, int count>
struct Packet {
  static constexpr int word_count = divide_up(bits * count, 32);

  alignas(word_count % 4 == 0 ? 16 : word_count % 2 == 0 ? 8 : 4) u32 words[word_count] = {};

  u64 code(int index) const {
    const int word = index * bits / 32, shift = index * bits % 32;
    const u64 window = words[word] | (shift + bits > 32 ? u64{words[word + 1]} << 32 : 0);
    return window >> shift & low_bits(bits);
  }

  // Into places that are still 0. Neighbouring codes may come as one, if they stay within a word.
  void put(int index, u64 code) {
    const int word = index * bits / 32, shift = index * bits % 32;
    words[word] |= static_cast<u32>(code << shift);
    if (shift + bits > 32) words[word + 1] |= static_cast<u32>(code << shift >> 32);
  }
};

namespace packet_steps {

template <Format format>
float decode_one(u64 code) {
  const auto word = static_cast<u32>(code);
  if constexpr (format == formats::f64) {
    return static_cast<float>(__longlong_as_double(static_cast<i64>(code)));
  } else if constexpr (!format.is_float() && format.bits > 16) {
    if constexpr (!format.is_signed) return static_cast<float>(code);
    return format.bits == 32 ? static_cast<float>(static_cast<int>(word)) : static_cast<float>(static_cast<i64>(code));
  } else if constexpr (!format.is_float()) {
    // The low bits of 2^23 count in ones. The conversion instruction has a fraction of the adder's throughput.
    constexpr auto offset = static_cast<u32>(format.sign_bit());
    return __uint_as_float(word ^ (0x4b000000 | offset)) - (0x1p23F + offset);
  } else if constexpr (format == formats::f16 || format == formats::e5m2) {
    return element::f16::decode(static_cast<u16>(word << (16 - format.bits)));
  } else if constexpr (format == formats::e4m3 || format == formats::ue4m3) {
    return element::e4m3::decode(static_cast<u8>(format.is_signed ? word : word & 0x7f));
  } else if constexpr (format == formats::ue8m0) {
    return __uint_as_float(word == 0xff ? 0x7fffffff : max(word << 23, 1U << 22));
  } else if constexpr (format.exponent_bits == 8) {
    return __uint_as_float(word >> format.padding_bits << (23 - format.mantissa_bits));
  } else {
    // In the low end of F32's exponent, subnormals stay subnormal; a product then corrects the bias.
    static_assert(format.specials == Specials::none);
    constexpr auto mask = static_cast<u32>(format.magnitude_mask());
    const u32 single = word >> (format.bits - 1) << 31 | (word & mask) << (23 - format.mantissa_bits);
    return __uint_as_float(single) * __uint_as_float((254 - format.bias) << 23);
  }
}

template <Format format>
inline constexpr auto largest_float = static_cast<float>(decode(format, format.max_magnitude() << format.padding_bits));

// Keeps NaN, which fminf and fmaxf would drop.
inline float limit_magnitude(float value, float limit) {
  return fabsf(value) > limit ? copysignf(limit, value) : value;
}

template <Format format, RoundingRule rule>
inline constexpr bool has_pair_instruction = rule.mode == RoundingRule::Mode::nearest_even &&
                                             (format == formats::f16 || format == formats::bf16 ||
                                              (rule.saturate && (format == formats::e4m3 || format == formats::e5m2)));

template <Format format, RoundingRule rule>
u32 encode_pair(float low, float high) {
  if constexpr (format == formats::e4m3) return element::e4m3::encode_pair(low, high);
  if constexpr (format == formats::e5m2) return element::e5m2::encode_pair(low, high);
  if constexpr (rule.saturate) {
    low = limit_magnitude(low, largest_float<format>);
    high = limit_magnitude(high, largest_float<format>);
  }
  return format == formats::f16 ? element::f16::encode_pair(low, high) : element::bf16::encode_pair(low, high);
}

// A format with F32's exponent rounds by adding to the bits that it drops, and letting them carry.
template <Format format, RoundingRule rule>
u32 encode_by_carry(float value, u32 draw) {
  using Mode = RoundingRule::Mode;
  constexpr int dropped_bits = 23 - format.mantissa_bits;
  constexpr u32 dropped = (1 << dropped_bits) - 1;
  constexpr auto nan_code = static_cast<u32>(format.nan_code());
  const u32 single = __float_as_uint(rule.saturate ? limit_magnitude(value, largest_float<format>) : value);
  u32 increment = rounding_steps::truncates(rule.mode, single >> 31 != 0) ? 0 : dropped;
  if constexpr (rule.mode == Mode::nearest_even) increment = dropped / 2 + (single >> dropped_bits & 1);
  if constexpr (rule.mode == Mode::half_ulp_truncate) increment = dropped / 2 + 1;
  if constexpr (rule.mode == Mode::stochastic) increment = ~draw >> (32 - dropped_bits);
  return isnan(value) ? nan_code : (single + increment) >> dropped_bits << format.padding_bits;
}

// Out of line: a copy for each code of a packet would make kernels several times slower to compile.
template <Conversion conversion>
__noinline__ u64 convert_in_general(ConversionValues values, u64 code, i64 index) {
  constexpr Conversion constant = conversion;  // A reference to the parameter itself would read it from memory.
  return convert_number(constant, values, unpack(constant.from, code), index);
}

template <Format format, RoundingRule rule>
u64 encode_one(float value, u64 seed, i64 index) {
  constexpr bool is_nearest = rule.mode == RoundingRule::Mode::nearest_even;
  constexpr u64 nan_code = format.nan_code();
  if constexpr (format == formats::f32 && !rule.saturate) {
    return isnan(value) ? nan_code : __float_as_uint(value);
  } else if constexpr (format == formats::f64 && !rule.saturate) {
    return isnan(value) ? nan_code : static_cast<u64>(__double_as_longlong(value));
  } else if constexpr ((format == formats::bf16 || format == formats::tf32) &&
                       rule.mode != RoundingRule::Mode::half_ulp_in_place) {
    return encode_by_carry<format, rule>(value, rounding_draw(seed, index));
  } else if constexpr (is_nearest && format.is_float() && format.specials == Specials::none) {
    return element::encode_by_addition<format.bits, format.mantissa_bits, format.bias>(value, largest_float<format>);
  } else if constexpr (is_nearest && !format.is_float() && format.bits <= 16 && rule.saturate) {
    constexpr auto lowest = -static_cast<float>(format.sign_bit());
    constexpr auto highest = static_cast<float>(low_bits(format.bits) - format.sign_bit());
    // Around 1.5 * 2^23 an ulp is 1, and the low bits count in two's complement.
    const float clamped = isnan(value) ? 0 : fminf(fmaxf(value, lowest), highest);
    return __float_as_uint(clamped + 0x1.8p23F) & low_bits(format.bits);
  } else {
    return convert_in_general<Conversion{formats::f32, format, rule}>({seed}, __float_as_uint(value), index);
  }
}

}  // namespace packet_steps

// Exact for the formats that fit an F32; the others round to nearest even. A NaN may have any bits.
template <Format format, int count>
void decode_packet(const Packet<format.bits, count>& codes, float (&values)[count]) {
#pragma unroll
  for (int i = 0; i < count; ++i) values[i] = packet_steps::decode_one<format>(codes.code(i));
}

template <Format format, RoundingRule rule, int count>
Packet<format.bits, count> encode_packet(const float (&values)[count], u64 seed = 0, i64 first_index = 0) {
  Packet<format.bits, count> codes;
  if constexpr (packet_steps::has_pair_instruction<format, rule>) {
#pragma unroll
    for (int i = 0; i < count; i += 2)
      codes.put(i, packet_steps::encode_pair<format, rule>(values[i], i + 1 < count ? values[i + 1] : 0));
  } else {
#pragma unroll
    for (int i = 0; i < count; ++i)
      codes.put(i, packet_steps::encode_one<format, rule>(values[i], seed, first_index + i));
  }
  return codes;
}

template <Conversion conversion, int count>
Packet<conversion.to.bits, count> convert_packet(const Packet<conversion.from.bits, count>& from,
                                                 const ConversionValues& values, i64 first_index) {
  if constexpr (conversion.copies()) {
    return from;
  } else if constexpr (meets_in_f32(conversion) ||
                       (fits_f32(conversion.from) && !conversion.conjugates && !conversion.clamps)) {
    float singles[count];
    decode_packet<conversion.from>(from, singles);
    return encode_packet<conversion.to, conversion.rule>(singles, values.seed, first_index);
  } else {
    Packet<conversion.to.bits, count> to;
#pragma unroll
    for (int i = 0; i < count; ++i)
      to.put(i, packet_steps::convert_in_general<conversion>(values, from.code(i), first_index + i));
    return to;
  }
}

}  // namespace stiletto
