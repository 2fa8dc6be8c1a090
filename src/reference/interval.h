// The epilogue's steps on two kinds of number: the true value in float64, and all that a right engine may hold instead.
#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "epilogue/primitives.h"
#include "stiletto/data_type.h"

namespace stiletto::reference {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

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

// A number that an engine is given, and may round to F32.
inline Interval given_interval(double value) {
  Interval interval;
  interval.include(value);
  interval.include(static_cast<float>(value));
  return interval;
}

// results[i] = primitive(x[i], y[i], z[i]), where operands beyond the primitive's arity are ignored.
void apply(epilogue::Primitive primitive, const double* x, const double* y, const double* z, std::span<double> results);

// A result allows for the primitive's error, for F32's overflow and underflow, and for no rounding at all, as inside an
// FMA. A correctly rounded step with an exact result adds no width.
void apply(epilogue::Primitive primitive, const Interval* x, const Interval* y, const Interval* z,
           std::span<Interval> results);

double round_to(DataType type, double value);
Interval round_to(DataType type, const Interval& interval);

}  // namespace stiletto::reference
