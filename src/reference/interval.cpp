#include "reference/interval.h"

#include <algorithm>
#include <concepts>

#include "numeric/scalar.h"

namespace stiletto::reference {
namespace {

using epilogue::Primitive;
using F32 = std::numeric_limits<float>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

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
  if (value == 0 || std::isinf(value)) return value;
  const double lowest = value - std::abs(value) * relative_error - F32::denorm_min();
  if (lowest < F32::lowest()) return -infinity;
  return value > 0 && lowest < (correctly_rounded ? 0 : F32::min()) ? 0 : lowest;
}

// Calls `use` with the primitive's function, which is thus inlined into whatever loop `use` has.
template <class Use>
void with_function(Primitive primitive, Use use) {
  switch (primitive) {
    case Primitive::add: return use([](double x, double y) { return x + y; });
    case Primitive::subtract: return use([](double x, double y) { return x - y; });
    case Primitive::multiply: return use([](double x, double y) { return x * y; });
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
  }
}

template <class Function>
constexpr int arity_of = std::invocable<Function, double>           ? 1
                         : std::invocable<Function, double, double> ? 2
                                                                    : 3;

template <class Function>
Interval range_of(Function function, const Interval& x, const Interval& y, const Interval& z) {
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

}  // namespace

void apply(Primitive primitive, const double* x, const double* y, const double* z, std::span<double> results) {
  with_function(primitive, [&]<class Function>(Function function) {
    for (std::size_t i = 0; i < results.size(); ++i) {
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

[[gnu::flatten]] void apply(Primitive primitive, const Interval* x, const Interval* y, const Interval* z,
                            std::span<Interval> results) {
  const double error = epilogue::info_of(primitive).relative_error;
  with_function(primitive, [&](auto function) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      Interval range = range_of(function, x[i], y[i], z[i]);
      if (primitive == Primitive::equal && std::max(x[i].low, y[i].low) <= std::min(x[i].high, y[i].high))
        range.include(1);
      if (error != 0) range = {lowest_result(range.low, error), -lowest_result(-range.high, error), range.has_nan};
      results[i] = range;
    }
  });
}

double round_to(DataType type, double value) {
  return type == DataType::f32 ? static_cast<float>(value) : decode(type, encode(type, value));
}

Interval round_to(DataType type, const Interval& interval) {
  if (interval.low > interval.high) return interval;
  return {round_to(type, interval.low), round_to(type, interval.high), interval.has_nan};
}

}  // namespace stiletto::reference
