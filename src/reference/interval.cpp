#include "reference/interval.h"

#include <algorithm>
#include <array>

#include "numeric/scalar.h"

namespace stiletto::reference {
namespace {

using epilogue::Primitive;
using F32 = std::numeric_limits<float>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Every primitive but `equal` is monotonic in each operand on either side of zero. So its extremes, and its NaNs, are
// found among these few values of the operands.
class CriticalPoints {
 public:
  CriticalPoints(const Interval& interval, bool zero_is_critical) {
    if (interval.low <= interval.high) points_[count_++] = interval.low;
    if (interval.low < interval.high) points_[count_++] = interval.high;
    if (interval.has_nan) points_[count_++] = not_a_number;
    if (zero_is_critical && interval.contains(0)) {
      points_[count_++] = 0.0;
      points_[count_++] = -0.0;
    }
  }

  const double* begin() const { return points_.data(); }
  const double* end() const { return points_.data() + count_; }

 private:
  std::array<double, 5> points_;
  int count_ = 0;
};

// The least that an engine's F32 result can be, if the true one is at least `value`.
double lowest_result(double value, double relative_error) {
  const bool correctly_rounded = relative_error == 0x1p-24;
  if (correctly_rounded && static_cast<float>(value) == value) return value;
  if (value == 0 || std::isinf(value)) return value;
  const double lowest = value - std::abs(value) * relative_error - F32::denorm_min();
  if (lowest < F32::lowest()) return -infinity;
  return value > 0 && lowest < (correctly_rounded ? 0 : F32::min()) ? 0 : lowest;
}

Interval exact_range(Primitive primitive, const Interval& x, const Interval& y, const Interval& z) {
  const int arity = epilogue::info_of(primitive).arity;
  const bool zero_is_critical = primitive != Primitive::add && primitive != Primitive::subtract;
  const Interval unused = {0, 0};
  const CriticalPoints xs(x, zero_is_critical);
  const CriticalPoints ys(arity > 1 ? y : unused, zero_is_critical && arity == 2);
  const CriticalPoints zs(arity > 2 ? z : unused, false);
  Interval range;
  for (const double first : xs)
    for (const double second : ys)
      for (const double third : zs) range.include(apply(primitive, first, second, third));
  if (primitive == Primitive::equal && std::max(x.low, y.low) <= std::min(x.high, y.high)) range.include(1);
  return range;
}

}  // namespace

Interval given_interval(double value) {
  Interval interval;
  interval.include(value);
  interval.include(static_cast<float>(value));
  return interval;
}

double apply(Primitive primitive, double x, double y, double z) {
  switch (primitive) {
    case Primitive::add: return x + y;
    case Primitive::subtract: return x - y;
    case Primitive::multiply: return x * y;
    case Primitive::divide: return x / y;
    case Primitive::negate: return -x;
    case Primitive::abs: return std::abs(x);
    case Primitive::minimum: return std::isnan(y) ? y : std::min(x, y);
    case Primitive::maximum: return std::isnan(y) ? y : std::max(x, y);
    case Primitive::less: return x < y ? 1 : 0;
    case Primitive::less_equal: return x <= y ? 1 : 0;
    case Primitive::equal: return x == y ? 1 : 0;
    case Primitive::where: return x != 0 ? y : z;
    case Primitive::exp: return std::exp(x);
    case Primitive::log: return std::log(x);
    case Primitive::sqrt: return std::sqrt(x);
    case Primitive::rsqrt: return 1 / std::sqrt(x);
    case Primitive::tanh: return std::tanh(x);
    case Primitive::sigmoid: return 1 / (1 + std::exp(-x));
    case Primitive::erfc: return std::erfc(x);
  }
  return not_a_number;
}

Interval apply(Primitive primitive, const Interval& x, const Interval& y, const Interval& z) {
  const Interval range = exact_range(primitive, x, y, z);
  const double error = epilogue::info_of(primitive).relative_error;
  if (error == 0) return range;
  return {lowest_result(range.low, error), -lowest_result(-range.high, error), range.has_nan};
}

double round_to(DataType type, double value) {
  return type == DataType::f32 ? static_cast<float>(value) : decode(type, encode(type, value));
}

Interval round_to(DataType type, const Interval& interval) {
  if (interval.low > interval.high) return interval;
  return {round_to(type, interval.low), round_to(type, interval.high), interval.has_nan};
}

}  // namespace stiletto::reference
