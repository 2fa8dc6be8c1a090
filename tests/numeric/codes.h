// Inputs that the tests of conversions share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "numeric/codes.cuh"
#include "numeric/random.cuh"
#include "numeric/rounding.cuh"
#include "numeric/scalar.h"
#include "numeric/types.h"

namespace stiletto {

using Codes = std::vector<std::uint64_t>;

inline std::vector<DataType> real_types() {
  std::vector<DataType> types;
  for (const TypeRow& row : type_rows)
    if (!is_complex(row.type)) types.push_back(row.type);
  return types;
}

// Each mode, saturating and not.
inline std::vector<ConversionOptions> every_rule() {
  std::vector<ConversionOptions> rules;
  for (int mode = 0; mode <= static_cast<int>(Rounding::stochastic); ++mode)
    for (const bool saturate : {false, true}) rules.push_back({static_cast<Rounding>(mode), saturate, 77});
  return rules;
}

inline std::string describe(DataType from, DataType to, const ConversionOptions& options) {
  return std::string(name_of(from)) + " to " + std::string(name_of(to)) + ", " +
         std::string(options.rounding ? name_of(*options.rounding) : "default mode") +
         (options.saturate ? (*options.saturate ? ", saturating" : ", not saturating") : "");
}

inline Codes every_code(DataType type) {
  Codes codes(std::size_t{1} << format_of(type).bits);
  for (std::size_t code = 0; code < codes.size(); ++code) codes[code] = code;
  return codes;
}

// Every code of a type of up to 8 bits. Otherwise the extremes, and random codes that end in a run of zeros or ones:
// those lie on and beside the boundaries of all narrower formats.
inline Codes telling_codes(DataType type, std::size_t count) {
  const Format& format = format_of(type);
  if (format.bits <= 8) return every_code(type);
  const u64 mask = low_bits(format.bits), top = u64{1} << (format.bits - 1);
  const u64 infinity = format.is_float() ? format.infinity_magnitude() << format.padding_bits : top;
  Codes codes;
  for (const u64 code : {u64{0}, u64{1}, infinity - 1, infinity, infinity + 1, top - 1})
    for (const u64 sign : {u64{0}, top}) codes.push_back(code ^ sign);
  for (u64 i = 0; codes.size() < count; ++i) {
    const u64 choice = random_bits(1, i);
    u64 code = random_bits(2, i) & mask;
    const int power = static_cast<int>(choice >> 32 & 127) - 60, narrow_power = power / 4;
    if (format.is_float() && i % 4 != 0)  // Most of the range of a wide float is outside that of the others.
      code = round_to(
          format, {Number::Kind::finite, (code & 1) != 0, random_bits(2, i), (i % 4 == 1 ? power : narrow_power) - 64});
    if (!format.is_float()) code >>= (choice >> 40) % format.bits;
    const int kept_bits =
        format.is_float() ? format.bits - format.exponent_bits : rounding_steps::highest_bit(code | 1) + 1;
    code = (code & ~low_bits(static_cast<int>((choice & 0xff) % kept_bits))) + (choice >> 8) % 3 - 1;
    codes.push_back((!format.is_float() && (choice >> 63) != 0 ? 0 - code : code) & mask);
  }
  return codes;
}

// The values of a type of up to 16 bits, with one more step at each end, and the midpoints between them.
inline std::vector<double> boundaries(DataType type) {
  std::vector<double> values;
  for (const u64 code : every_code(type))
    if (std::isfinite(decode(type, code))) values.push_back(decode(type, code));
  std::ranges::sort(values);
  const double largest = values.back();
  values.push_back(type == DataType::ue8m0 ? 2 * largest : 2 * largest - values.end()[-2]);
  values.insert(values.begin(), format_of(type).is_float() ? -values.back() : values.front() - 1);
  values.push_back(0);
  for (std::size_t i = 1, count = values.size() - 1; i < count; ++i) values.push_back((values[i - 1] + values[i]) / 2);
  return values;
}

// Each boundary of `to` and its two neighbours in `from`, which is F32 or F64; also infinities and NaN.
inline Codes boundary_codes(DataType from, DataType to) {
  Codes codes = telling_codes(from, 0);
  const u64 mask = low_bits(bits_of(from));
  for (const double value : boundaries(to)) {
    const u64 code = encode(from, value);
    codes.insert(codes.end(), {(code - 1) & mask, code, code + 1});
  }
  return codes;
}

// The codes of real elements or of parts, as memory holds them.
inline std::vector<u8> pack(DataType type, const Codes& codes) {
  const int bits = format_of(type).bits;
  std::vector<u8> bytes(divide_up(codes.size() * bits, 8));
  for (std::size_t i = 0; i < codes.size(); ++i) store_code(bits, bytes.data(), static_cast<i64>(i), codes[i]);
  return bytes;
}

}  // namespace stiletto
