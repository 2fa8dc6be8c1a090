// The epilogue's primitives, under the names and within the errors that epilogue/primitives.h gives them.
// None may become a real call: one call anywhere in a kernel serialises all of its wgmma instructions.
#pragma once

#include "gpu/kernels/codes.cuh"
#include "quantize/scaling.cuh"

namespace stiletto::gpu::primitive {

#define STILETTO_UNARY(name, instruction)                \
  inline float name(float x) {                           \
    float result;                                        \
    asm(instruction " %0, %1;" : "=f"(result) : "f"(x)); \
    return result;                                       \
  }
#define STILETTO_BINARY(name, instruction)                           \
  inline float name(float x, float y) {                              \
    float result;                                                    \
    asm(instruction " %0, %1, %2;" : "=f"(result) : "f"(x), "f"(y)); \
    return result;                                                   \
  }

STILETTO_UNARY(quick_exp2, "ex2.approx.ftz.f32")
STILETTO_UNARY(quick_reciprocal, "rcp.approx.ftz.f32")

STILETTO_BINARY(divide, "div.full.f32")
STILETTO_BINARY(minimum, "min.NaN.f32")
STILETTO_BINARY(maximum, "max.NaN.f32")
STILETTO_UNARY(sqrt, "sqrt.approx.f32")
STILETTO_UNARY(rsqrt, "rsqrt.approx.f32")
// The compiler may not fuse these, so that every kernel of one graph rounds alike. The generated source says where to.
inline float add(float x, float y) { return __fadd_rn(x, y); }
inline float subtract(float x, float y) { return __fsub_rn(x, y); }
inline float multiply(float x, float y) { return __fmul_rn(x, y); }
inline float multiply_add(float x, float y, float z) { return __fmaf_rn(x, y, z); }
inline float negate(float x) { return -x; }
inline float abs(float x) { return fabsf(x); }
inline float less(float x, float y) { return x < y ? 1.0F : 0.0F; }
inline float less_equal(float x, float y) { return x <= y ? 1.0F : 0.0F; }
inline float equal(float x, float y) { return x == y ? 1.0F : 0.0F; }
inline float where(float condition, float x, float y) { return condition != 0 ? x : y; }
inline float exp(float x) { return expf(x); }
inline float log(float x) { return logf(x); }
inline float tanh(float x) { return tanhf(x); }
inline float sigmoid(float x) { return quick_reciprocal(add(1, quick_exp2(multiply(x, -1.44269504F)))); }
inline float erfc(float x) { return erfcf(x); }

#undef STILETTO_UNARY
#undef STILETTO_BINARY

// The reciprocal is the same for a whole block, so the compiler works it out once. It is taken of a quarter of the
// scale if that is large, since the instruction would flush a subnormal result.
inline float unscale(float x, float scale) {
  const float factor = scale > 1 ? 0.25F : 1.0F, divisor = multiply(scale, factor), rough = quick_reciprocal(divisor);
  return quantization::corrected_quotient(
      x, scale, multiply(multiply_add(multiply_add(-divisor, rough, 1), rough, rough), factor));
}

template <Format format, Mode mode>
__forceinline__ float cast(float x, float draw = 0) {
  return decode<format>(encode<format, mode>(x, __float2uint_rz(draw * 0x1p32F)));
}

// A true division would be a call.
template <Format codes, Format scales, bool power_of_two>
__forceinline__ float scale(float largest) {
  constexpr quantization::Recipe recipe{formats::f32, codes, scales, {}, false, power_of_two};
  constexpr float reach = reach_of_codes(recipe), reciprocal = 1 / reach;
  const auto divide = [](float length, float) {
    const float lift = length < 0x1p-60F ? 0x1p64F : 1.0F, drop = length < 0x1p-60F ? 0x1p-64F : 1.0F;
    return multiply(quantization::corrected_quotient(multiply(length, lift), reach, reciprocal), drop);
  };
  return decode<scales>(encode_scale(recipe, ideal_scale(recipe, {largest}, reach, 1, divide)));
}

}  // namespace stiletto::gpu::primitive

namespace stiletto::gpu {

// A row of epilogue/reductions.h.
template <auto Combine, u32 IdentityBits, bool OfMagnitudes>
struct Reduction {
  using Real = decltype(Combine(0, 0));

  static Real identity() { return __uint_as_float(IdentityBits); }
  static Real term(Real value) { return OfMagnitudes ? fabs(value) : value; }
  static Real combine(Real first, Real second) { return Combine(first, second); }
};

}  // namespace stiletto::gpu
