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
           double* results);

// A result allows for the primitive's error, for F32's overflow and underflow, and for no rounding at all, as inside an
// FMA. A correctly rounded step with an exact result adds no width.
void apply(epilogue::Primitive primitive, const std::array<Strided<Interval>, 3>& operands, Columns columns,
           Interval* results);

template <class Number>
Number apply(epilogue::Primitive primitive, const Number& x, const Number& y, const Number& z = {}) {
  const std::int64_t column = 0;
  Number result{};
  apply(primitive, {Strided<Number>{&x}, Strided<Number>{&y}, Strided<Number>{&z}}, Columns(&column, 1), &result);
  return result;
}

Interval unrounded_product(const Interval& x, const Interval& y);

}  // namespace stiletto::reference
