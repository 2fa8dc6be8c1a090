// The arithmetic of one block, for host and device code alike. Each step is one correctly rounded F32 operation, and
// no product feeds a sum, which a compiler might fuse. That is why every device gives the same bits.
#pragma once

#include "numeric/rounding.cuh"

namespace stiletto::quantization {

// What a kernel is compiled for. A part that is absent has a format of 0 bits.
struct Recipe {
  Format values, codes, scales, zero_points;
  bool has_tensor_scale = false;
  bool power_of_two = false;

  constexpr bool has_scales() const { return scales.bits > 0; }
  constexpr bool has_zero_points() const { return zero_points.bits > 0; }
};

constexpr u32 word_of(float value) { return __builtin_bit_cast(u32, value); }
constexpr float float_of(u64 word) { return __builtin_bit_cast(float, static_cast<u32>(word)); }

inline constexpr u32 infinity_word = 0x7f800000, nan_word = 0x7fffffff;

constexpr float value_of(Format format, u64 code) {
  return float_of(format == formats::f32 ? code : round_to(formats::f32, unpack(format, code)));
}

// To nearest even, saturating.
constexpr u64 code_of(Format format, float value) {
  return round_to(format, unpack(formats::f32, word_of(value)), {.saturate = true});
}

// The larger magnitude, or NaN if there is one.
inline float larger_magnitude(float first, float second) {
#if __CUDA_ARCH__ >= 800
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(fabsf(first)), "f"(fabsf(second)));
  return result;
#else
  const u32 left = word_of(first) & nan_word, right = word_of(second) & nan_word;
  return float_of(left > right ? left : right);
#endif
}

// How far a block's values reach on each side of 0. Without zero points, `above` stands for both sides.
// Neither is negative, so their bits are ordered like their values, with NaN on top.
struct Range {
  float above = 0, below = 0;

  void add(float value, bool by_side) {
    const bool is_below = by_side && value < 0;
    above = larger_magnitude(above, is_below ? 0 : value);
    if (by_side) below = larger_magnitude(below, is_below ? value : 0);
  }
};

// The length that a Range is mapped onto. An integer's codes reach half a step beyond the last on each side of 0.
constexpr float reach_of_codes(Recipe recipe) {
  const Format codes = recipe.codes;
  if (codes.is_float()) return value_of(codes, codes.max_magnitude());
  return static_cast<float>(low_bits(codes.bits)) / (recipe.has_zero_points() ? 1.0F : 2.0F);
}

inline float quotient(float dividend, float divisor) { return dividend / divisor; }

#ifdef __CUDA_ARCH__
// With a correctly rounded reciprocal, one correction by the exact remainder gives the correctly rounded quotient. The
// signs are arranged so that -0 stays -0.
inline float corrected_quotient(float dividend, float divisor, float reciprocal) {
  const float estimate = __fmul_rn(dividend, reciprocal);
  return __fmaf_rn(-__fmaf_rn(estimate, divisor, -dividend), reciprocal, estimate);
}
#endif

// The factor that maps `range` onto `reach`, in units of `unit`: a normal number, 1 for a block of zeros, and NaN for
// one that holds NaN or infinity. `divide` rounds correctly.
template <class Divide = float (*)(float, float)>
float ideal_scale(Recipe recipe, Range range, float reach, float unit, Divide divide = quotient) {
  if (word_of(range.above) >= infinity_word || word_of(range.below) >= infinity_word) return float_of(nan_word);
  const float length = recipe.has_zero_points() ? range.above + range.below : range.above;
  if (length == 0) return 1;
  const bool overflows = recipe.has_zero_points() && word_of(length) == infinity_word;
  const float scale = (overflows ? range.above / reach + range.below / reach : divide(length, reach)) / unit;
  constexpr float smallest = 0x1p-126F, largest = 0x1p127F;
  if (scale >= smallest) return scale < largest ? scale : largest;
  return scale < smallest ? smallest : float_of(nan_word);
}

// Gives the widest block the largest scale that UE4M3 has.
inline float choose_tensor_scale(Recipe recipe, Range range) {
  return ideal_scale(recipe, range, reach_of_codes(recipe) * 448, 1);
}

// What turns a block's codes into values, and back.
struct Scaling {
  float scale = 1;  // With the tensor scale.
  float zero_point = 0;

  // Under a scale of 0 every code means 0, so the values get the zero point.
  float divisor() const { return scale == 0 ? float_of(infinity_word) : scale; }
};

struct Choice {
  u64 scale_code = 0, zero_point_code = 0;
  Scaling scaling;
};

inline u64 encode_scale(Recipe recipe, float scale) {
  const Format format = recipe.scales;
  u32 word = word_of(scale);
  if (word == nan_word) return format.nan_code();
  if (recipe.power_of_two) {
    const auto largest = static_cast<u32>(127 + format.max_exponent()) << 23;
    word = (word + static_cast<u32>(low_bits(23))) & infinity_word;
    if (word > largest) word = largest;
  }
  if (format == formats::f32) return word;
  if (format == formats::ue8m0) return word >> 23;
  const u64 code = code_of(format, float_of(word));
  return code == 0 ? 1 : code;
}

inline Choice choose_scaling(Recipe recipe, Range range, float tensor_scale) {
  Choice choice;
  choice.scale_code = encode_scale(recipe, ideal_scale(recipe, range, reach_of_codes(recipe), tensor_scale));
  choice.scaling.scale = value_of(recipe.scales, choice.scale_code) * tensor_scale;
  if (recipe.has_zero_points()) {
    const float place_of_zero = range.below / choice.scaling.divisor() - static_cast<float>(recipe.codes.sign_bit());
    choice.scaling.zero_point = value_of(recipe.codes, code_of(recipe.codes, place_of_zero));
    choice.zero_point_code = code_of(recipe.zero_points, choice.scaling.zero_point);
  }
  return choice;
}

}  // namespace stiletto::quantization
