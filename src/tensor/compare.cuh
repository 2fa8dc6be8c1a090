// The comparison of two elements, for host and device code alike. It follows the rules of exact.cuh, and findings merge
// in any order to the same result, so both report the same.
#pragma once

#include "numeric/codes.cuh"
#include "numeric/rounding.cuh"
#include "tensor/exact.cuh"
#include "tensor/walk.cuh"

namespace stiletto {

// The imaginary part of a real element is code 0 on both sides, and is never read as a number.
struct PartCodes {
  u64 real, imaginary;
  bool operator==(const PartCodes&) const = default;
};

// What is known of some elements: how many do not match, and the worst of them all.
struct Findings {
  i64 mismatch_count;
  i64 index;
  double error;
  PartCodes actual, expected;

  static constexpr Findings none() { return {0, 0, -1}; }

  void merge(const Findings& other) {
    const bool fails = mismatch_count > 0, other_fails = other.mismatch_count > 0;
    const i64 total = mismatch_count + other.mismatch_count;
    if (fails != other_fails ? other_fails : (error != other.error ? other.error > error : other.index < index))
      *this = other;
    mismatch_count = total;
  }
};

struct Comparer {
  enum class Rule { bitwise, ulps, relative };

  Rule rule;
  u64 max_ulps;
  double epsilon, nonzero_floor;
  Format format;
  bool is_complex;
  const void *actual, *expected;

  Findings examine(Offsets offsets) const {
    const PartCodes x = load(actual, offsets.to), y = load(expected, offsets.from);
    if (x == y) return {0, offsets.index, 0, x, y};
    const u64 real_ulps = ulps_apart(x.real, y.real), imaginary_ulps = ulps_apart(x.imaginary, y.imaginary);
    const u64 ulps = real_ulps > imaginary_ulps ? real_ulps : imaginary_ulps;
    if (ulps == unrelated && format.is_float()) return {1, offsets.index, infinity, x, y};
    if (rule != Rule::relative || ulps == 0)
      return {rule == Rule::bitwise || ulps > max_ulps ? 1 : 0, offsets.index, static_cast<double>(ulps), x, y};
    const double error = relative_error(x, y);
    return {error < epsilon ? 0 : 1, offsets.index, error, x, y};
  }

 private:
  static constexpr u64 unrelated = ~u64{0};
  static constexpr double infinity = decode(formats::f64, formats::f64.infinity_magnitude());

  PartCodes load(const void* data, i64 offset) const {
    if (!is_complex) return {load_code(format.bits, data, offset), 0};
    return {load_code(format.bits, data, 2 * offset), load_code(format.bits, data, 2 * offset + 1)};
  }

  u64 ulps_apart(u64 x_code, u64 y_code) const {
    const Number x = unpack(format, x_code), y = unpack(format, y_code);
    if (x.kind != Number::Kind::finite || y.kind != Number::Kind::finite)
      return x.kind == y.kind && (x.kind == Number::Kind::nan || x.negative == y.negative) ? 0 : unrelated;
    const u64 x_steps = format.is_float() ? x_code >> format.padding_bits & format.magnitude_mask() : x.significand;
    const u64 y_steps = format.is_float() ? y_code >> format.padding_bits & format.magnitude_mask() : y.significand;
    if (x.negative != y.negative) return x_steps + y_steps;
    return x_steps > y_steps ? x_steps - y_steps : y_steps - x_steps;
  }

  struct Point {
    double real, imaginary;

    // Without overflow or underflow on the way, and exact on either axis.
    double length() const {
      const double a = exact::fabs(real), b = exact::fabs(imaginary), larger = a > b ? a : b;
      if (a == 0 || b == 0) return larger;
      const double ratio = (a > b ? b : a) / larger;
      return exact::fma(larger, exact::sqrt(exact::fma(ratio, ratio, 1.0)), 0.0);
    }
  };

  // A part that is not finite is the same on both sides by now, and drops out. An eighth of a double cannot overflow in
  // the sums below.
  double value_of(u64 code, bool shrink) const {
    Number number = unpack(format, code);
    if (number.kind != Number::Kind::finite) return 0;
    number.exponent -= shrink ? 3 : 0;
    return __builtin_bit_cast(double, round_to(formats::f64, number));
  }

  bool is_huge(PartCodes codes) const {
    return format.is_float() && format.bits == 64 &&
           (exact::fabs(__builtin_bit_cast(double, codes.real)) > 0x1p1000 ||
            exact::fabs(__builtin_bit_cast(double, codes.imaginary)) > 0x1p1000);
  }

  double relative_error(PartCodes x_codes, PartCodes y_codes) const {
    const bool shrink = is_huge(x_codes) || is_huge(y_codes);
    const Point x = {value_of(x_codes.real, shrink), is_complex ? value_of(x_codes.imaginary, shrink) : 0};
    const Point y = {value_of(y_codes.real, shrink), is_complex ? value_of(y_codes.imaginary, shrink) : 0};
    // Two 64-bit integers may be one double, so their difference comes from the codes.
    const Point difference = format.is_float()
                                 ? Point{x.real - y.real, x.imaginary - y.imaginary}
                                 : Point{static_cast<double>(ulps_apart(x_codes.real, y_codes.real)),
                                         static_cast<double>(ulps_apart(x_codes.imaginary, y_codes.imaginary))};
    const double x_length = x.length(), y_length = y.length(), floor = shrink ? nonzero_floor / 8 : nonzero_floor;
    const double sum = x_length + y_length, scale = x_length == 0 || y_length == 0 || sum < floor ? floor : sum;
    return scale == 0 ? infinity : difference.length() / scale;
  }
};

struct CompareArguments {
  Comparer comparer;
  Walk walk;           // From the expected elements to the actual ones.
  Findings* findings;  // One for each block.
};

#ifdef __CUDA_ARCH__
inline void compare_in_grid(const CompareArguments& arguments) {
  __shared__ Findings findings[walk_block_threads];
  Findings own = Findings::none();
  walk_in_grid(arguments.walk, [&](Offsets offsets) { own.merge(arguments.comparer.examine(offsets)); });
  // In each round the upper half of the remaining threads hands its findings to the lower half.
  for (unsigned half = walk_block_threads / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) findings[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x < half) own.merge(findings[threadIdx.x + half]);
  }
  if (threadIdx.x == 0) arguments.findings[blockIdx.x] = own;
}
#endif

}  // namespace stiletto
