// The epilogue's steps on two kinds of number: the true value in float64, and all that a right engine may hold instead.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "epilogue/primitives.h"

namespace stiletto::reference {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// The numbers that an engine computes with.
struct Precision {
  double rounding;  // The error of a correctly rounded step, as a share of its result.
  double largest, smallest_normal, smallest;

  bool is_double() const { return largest > std::numeric_limits<float>::max(); }
  double rounded(double value) const { return is_double() ? value : static_cast<float>(value); }
};

template <class Float>
constexpr Precision precision_of(double rounding) {
  using Limits = std::numeric_limits<Float>;
  return {rounding, Limits::max(), Limits::min(), Limits::denorm_min()};
}

// In float64 the reference errs as much as an engine does, so each rounding counts twice.
inline constexpr Precision single_precision = precision_of<float>(0x1p-24);
inline constexpr Precision double_precision = precision_of<double>(0x1p-52);

// The numbers from `low` to `high`, infinities included, and perhaps NaN. It starts out empty.
struct Interval {
  double low = infinity, high = -infinity;
  bool has_nan = false;

  void include(double value) {
    has_nan |= std::isnan(value);
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  bool contains(double value) const { return std::isnan(value) ? has_nan : low <= value && value <= high; }
};

using Columns = std::span<const std::int64_t>;

// A row of numbers, or with a stride of 0 one number that stands for a whole row.
template <class Number>
struct Strided {
  const Number* numbers = nullptr;
  std::int64_t stride = 1;

  const Number& operator[](std::int64_t column) const { return numbers[column * stride]; }
};

// Sets `results` at each of the columns. Operands beyond the primitive's arity are ignored.
void apply(epilogue::Primitive primitive, const std::array<Strided<double>, 3>& operands, Columns columns,
           double* results, const Precision& precision);

// A result allows for the primitive's error, for overflow and underflow, and for no rounding at all, as inside an
// FMA. A correctly rounded step with an exact result adds no width.
void apply(epilogue::Primitive primitive, const std::array<Strided<Interval>, 3>& operands, Columns columns,
           Interval* results, const Precision& precision);

template <class Number>
Number apply(epilogue::Primitive primitive, const Number& x, const Number& y, const Number& z = {},
             const Precision& precision = single_precision) {
  const std::int64_t column = 0;
  Number result{};
  apply(primitive, {Strided<Number>{&x}, Strided<Number>{&y}, Strided<Number>{&z}}, Columns(&column, 1), &result,
        precision);
  return result;
}

Interval unrounded_product(const Interval& x, const Interval& y);

}  // namespace stiletto::reference
