// The epilogue's primitives, under the names and within the errors that epilogue/primitives.h gives them.
// None may become a real call: one call anywhere in a kernel serialises all of its wgmma instructions.
#pragma once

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

}  // namespace stiletto::gpu::primitive
