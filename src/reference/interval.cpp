#include "reference/interval.h"

#include <algorithm>
#include <concepts>
#include <functional>

namespace stiletto::reference {
namespace {

using epilogue::Primitive;
using F32 = std::numeric_limits<float>;

// Every primitive but `equal` is monotonic in each operand on either side of zero. So its extremes, and its NaNs, are
// found among these few values of the operands.
template <class Visit>
void for_each_critical_point(const Interval& interval, Visit visit) {
  if (interval.low <= interval.high) visit(interval.low);
  if (interval.low < interval.high) visit(interval.high);
  if (std::max(interval.low, -interval.high) <= 0) {
    visit(0.0);
    visit(-0.0);
  }
  if (interval.has_nan) [[unlikely]]
    visit(not_a_number);
}

// The least that an engine's F32 result can be, if the true one is at least `value`.
double lowest_result(double value, double relative_error) {
  const bool correctly_rounded = relative_error == 0x1p-24;
  if (correctly_rounded && static_cast<float>(value) == value) return value;
  const double lowest = value - std::abs(value) * relative_error - F32::denorm_min();
  if (std::abs(value) > 0x1p-125 && std::abs(value) < 0x1p127) [[likely]]
    return lowest;
  if (value == 0 || std::isinf(value)) return value;
  if (lowest < F32::lowest()) return -infinity;
  return value > 0 && lowest < (correctly_rounded ? 0 : F32::min()) ? 0 : lowest;
}

// Calls `use` with the primitive's function, which is thus inlined into whatever loop `use` has.
template <class Use>
void with_function(Primitive primitive, Use use) {
  switch (primitive) {
    case Primitive::add: return use(std::plus());
    case Primitive::subtract: return use([](double x, double y) { return x - y; });
    case Primitive::multiply: return use(std::multiplies());
    case Primitive::unscale:
    case Primitive::divide: return use([](double x, double y) { return x / y; });
    case Primitive::negate: return use([](double x) { return -x; });
    case Primitive::abs: return use([](double x) { return std::abs(x); });
    case Primitive::minimum: return use([](double x, double y) { return std::isnan(y) ? y : std::min(x, y); });
    case Primitive::maximum: return use([](double x, double y) { return std::isnan(y) ? y : std::max(x, y); });
    case Primitive::less: return use([](double x, double y) { return x < y ? 1.0 : 0.0; });
    case Primitive::less_equal: return use([](double x, double y) { return x <= y ? 1.0 : 0.0; });
    case Primitive::equal: return use([](double x, double y) { return x == y ? 1.0 : 0.0; });
    case Primitive::where: return use([](double x, double y, double z) { return x != 0 ? y : z; });
    case Primitive::exp: return use([](double x) { return std::exp(x); });
    case Primitive::log: return use([](double x) { return std::log(x); });
    case Primitive::sqrt: return use([](double x) { return std::sqrt(x); });
    case Primitive::rsqrt: return use([](double x) { return 1 / std::sqrt(x); });
    case Primitive::tanh: return use([](double x) { return std::tanh(x); });
    case Primitive::sigmoid: return use([](double x) { return 1 / (1 + std::exp(-x)); });
    case Primitive::erfc: return use([](double x) { return std::erfc(x); });
    case Primitive::multiply_add: return use([](double x, double y, double z) { return x * y + z; });
  }
}

template <class Function>
constexpr int arity_of = std::invocable<Function, double>           ? 1
                         : std::invocable<Function, double, double> ? 2
                                                                    : 3;

template <class Function>
Interval range_at_critical_points(Function function, const Interval& x, const Interval& y, const Interval& z) {
  Interval range;
  for_each_critical_point(x, [&](double first) {
    if constexpr (arity_of<Function> == 1) {
      range.include(function(first));
    } else {
      for_each_critical_point(y, [&](double second) {
        if constexpr (arity_of<Function> == 2) {
          range.include(function(first, second));
        } else {
          for_each_critical_point(z, [&](double third) { range.include(function(first, second, third)); });
        }
      });
    }
  });
  return range;
}

// The commonest steps need only their operands' ends, unless they meet NaN or infinity.
Interval range_of(std::plus<> add, const Interval& x, const Interval& y, const Interval& z) {
  const Interval range = {x.low + y.low, x.high + y.high};
  return std::isfinite(range.high - range.low) && !x.has_nan && !y.has_nan ? range
                                                                           : range_at_critical_points(add, x, y, z);
}

Interval range_of(std::multiplies<> multiply, const Interval& x, const Interval& y, const Interval& z) {
  const double a = x.low * y.low, b = x.low * y.high, c = x.high * y.low, d = x.high * y.high;
  if (!std::isfinite(a + b + c + d) || x.has_nan || y.has_nan) return range_at_critical_points(multiply, x, y, z);
  return {std::min(std::min(a, b), std::min(c, d)), std::max(std::max(a, b), std::max(c, d))};
}

template <class Function>
Interval range_of(Function function, const Interval& x, const Interval& y, const Interval& z) {
  return range_at_critical_points(function, x, y, z);
}

Interval widened(const Interval& range, double error) {
  return {lowest_result(range.low, error), -lowest_result(-range.high, error), range.has_nan};
}

// Here the ends of `range` are rounded as an engine's results are. That is all there is to a sum, but a product may
// stay unrounded. Other functions may be off by as many last places as in F32.
Interval widened_in_double(Primitive primitive, const Interval& range, const Interval& x, const Interval& y) {
  if (primitive == Primitive::add || primitive == Primitive::subtract) return range;
  const bool is_product = primitive == Primitive::multiply;
  if (is_product && x.low == x.high && y.low == y.high && std::fma(x.low, y.low, -range.low) == 0) return range;
  const double error =
      epilogue::info_of(primitive).relative_error / single_precision.rounding * double_precision.rounding;
  const double flushed = is_product ? double_precision.smallest : double_precision.smallest_normal;
  const bool may_vanish =
      primitive == Primitive::exp || primitive == Primitive::sigmoid || primitive == Primitive::erfc;
  const auto lowest = [&](double value) {
    if (value == 0 || std::isinf(value)) return value;
    const double result = value - std::abs(value) * error - flushed;
    return value > 0 ? std::max(result, 0.0) : result;
  };
  return {lowest(range.low), may_vanish && range.high == 0 ? flushed : -lowest(-range.high), range.has_nan};
}

bool is_unscaled_correctly(const Interval& scale, const Interval& quotient) {
  return scale.low >= 0x1p-60 && scale.high <= 0x1p100 && std::max(-quotient.low, quotient.high) < 0x1p20 &&
         std::max(quotient.low, -quotient.high) >= 0x1p-40;  // The steps to a tiny one may underflow.
}

}  // namespace

void apply(Primitive primitive, const std::array<Strided<double>, 3>& operands, Columns columns, double* results,
           const Precision& /*precision*/) {
  const Strided<double> x = operands[0], y = operands[1], z = operands[2];
  with_function(primitive, [&]<class Function>(Function function) {
    for (const std::int64_t i : columns) {
      if constexpr (arity_of<Function> == 1) {
        results[i] = function(x[i]);
      } else if constexpr (arity_of<Function> == 2) {
        results[i] = function(x[i], y[i]);
      } else {
        results[i] = function(x[i], y[i], z[i]);
      }
    }
  });
}

[[gnu::flatten]] void apply(Primitive primitive, const std::array<Strided<Interval>, 3>& operands, Columns columns,
                            Interval* results, const Precision& precision) {
  const Strided<Interval> x = operands[0], y = operands[1], z = operands[2];
  const double error = epilogue::info_of(primitive).relative_error;
  const bool is_double = precision.is_double();
  if (primitive == Primitive::multiply_add) {  // Its product may be rounded too.
    for (const std::int64_t i : columns) {
      const Interval product = unrounded_product(x[i], y[i]);
      results[i] = is_double
                       ? range_of(std::plus(), widened_in_double(Primitive::multiply, product, x[i], y[i]), z[i], {})
                       : widened(range_of(std::plus(), widened(product, error), z[i], {}), error);
    }
    return;
  }
  with_function(primitive, [&](auto function) {
    for (const std::int64_t i : columns) {
      Interval range = range_of(function, x[i], y[i], z[i]);
      if (primitive == Primitive::equal && std::max(x[i].low, y[i].low) <= std::min(x[i].high, y[i].high))
        range.include(1);
      const bool is_correct = primitive == Primitive::unscale && is_unscaled_correctly(y[i], range);
      results[i] = error == 0  ? range
                   : is_double ? widened_in_double(primitive, range, x[i], y[i])
                               : widened(range, is_correct ? 0x1p-24 : error);
    }
  });
}

Interval unrounded_product(const Interval& x, const Interval& y) { return range_of(std::multiplies(), x, y, {}); }

}  // namespace stiletto::reference
