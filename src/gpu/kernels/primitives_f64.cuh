// What primitives.cuh and codes.cuh are to an F32 graph, for an F64 one. Each primitive is off by no more ulps than its
// F32 namesake. Some become real calls, so these are no use beside wgmma.
#pragma once

#include "gpu/kernels/primitives.cuh"

namespace stiletto::gpu::in_f64 {

// Exact, except that integers of 64 bits round to nearest even.
template <Format format>
double decode(u64 code) {
  if constexpr (format == formats::f64)
    return __longlong_as_double(static_cast<i64>(code));
  else if constexpr (fits_f32(format))
    return gpu::decode<format>(code);
  else if constexpr (format.bits == 32)
    return format.is_signed ? static_cast<double>(static_cast<int>(code)) : static_cast<double>(static_cast<u32>(code));
  else
    return format.is_signed ? static_cast<double>(static_cast<i64>(code)) : static_cast<double>(code);
}

// Truncates, and sets the last bit if that lost anything. A format with at least two bits fewer rounds this as it would
// the number itself.
inline float rounded_to_odd(double value) {
  const float truncated = __double2float_rz(value);
  return truncated == value ? truncated : __uint_as_float(__float_as_uint(truncated) | 1);
}

// Out of line: a copy for each column of a packet would make kernels several times slower to compile.
template <Format format, Mode mode>
__noinline__ u64 encode_in_general(double value, u32 draw) {
  constexpr Format constant = format;  // A reference to the parameter itself would read it from memory.
  return round_to(constant, unpack(value), {mode, saturates_by_default(constant)}, draw);
}

// As `convert` does it, except that a NaN may keep its bits in F32 and F64.
template <Format format, Mode mode = default_mode<format>>
__forceinline__ u64 encode(double value, u32 draw = 0) {
  if constexpr (format == formats::f64) {
    return static_cast<u64>(__double_as_longlong(value));
  } else if constexpr (mode != Mode::nearest_even) {
    return encode_in_general<format, mode>(value, draw);
  } else if constexpr (format == formats::f32) {
    return __float_as_uint(__double2float_rn(value));
  } else if constexpr (fits_f32(format)) {
    return gpu::encode<format, mode>(rounded_to_odd(value));
  } else {
    // The instructions saturate, but turn a NaN into the highest bit.
    const double number = isnan(value) ? 0 : value;
    if constexpr (format.bits == 32)
      return format.is_signed ? static_cast<u32>(__double2int_rn(number)) : __double2uint_rn(number);
    else
      return format.is_signed ? static_cast<u64>(__double2ll_rn(number)) : __double2ull_rn(number);
  }
}

template <Format format, int count>
__forceinline__ Packet<format.bits, count> encode_values(const double (&values)[count]) {
  Packet<format.bits, count> codes;
#pragma unroll
  for (int i = 0; i < count; ++i) codes.put(i, in_f64::encode<format>(values[i]) & low_bits(format.bits));
  return codes;
}

namespace primitive {

inline double add(double x, double y) { return __dadd_rn(x, y); }
inline double subtract(double x, double y) { return __dsub_rn(x, y); }
inline double multiply(double x, double y) { return __dmul_rn(x, y); }
inline double multiply_add(double x, double y, double z) { return __fma_rn(x, y, z); }
inline double divide(double x, double y) { return __ddiv_rn(x, y); }
inline double unscale(double x, double scale) { return divide(x, scale); }
inline double negate(double x) { return -x; }
inline double abs(double x) { return fabs(x); }
inline double minimum(double x, double y) { return isnan(x) ? x : isnan(y) ? y : fmin(x, y); }
inline double maximum(double x, double y) { return isnan(x) ? x : isnan(y) ? y : fmax(x, y); }
inline double less(double x, double y) { return x < y ? 1 : 0; }
inline double less_equal(double x, double y) { return x <= y ? 1 : 0; }
inline double equal(double x, double y) { return x == y ? 1 : 0; }
inline double where(double condition, double x, double y) { return condition != 0 ? x : y; }
inline double sqrt(double x) { return __dsqrt_rn(x); }
inline double rsqrt(double x) { return ::rsqrt(x); }
inline double exp(double x) { return ::exp(x); }
inline double log(double x) { return ::log(x); }
inline double tanh(double x) { return ::tanh(x); }
inline double sigmoid(double x) { return divide(1, add(1, exp(-x))); }
inline double erfc(double x) { return ::erfc(x); }

template <Format format, Mode mode>
__forceinline__ double cast(double x, double draw = 0) {
  return in_f64::decode<format>(in_f64::encode<format, mode>(x, __double2uint_rz(draw * 0x1p32)));
}

// No type of scale is wider than F32.
template <Format codes, Format scales, bool power_of_two>
__forceinline__ double scale(double largest) {
  return gpu::primitive::scale<codes, scales, power_of_two>(__double2float_rn(largest));
}

}  // namespace primitive
}  // namespace stiletto::gpu::in_f64
