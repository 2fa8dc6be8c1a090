#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "cpu/targets.h"

namespace stiletto::cpu {
namespace {

using epilogue::Primitive;
using Limits = std::numeric_limits<float>;

double in_double(Primitive primitive, double x, double y, double z) {
  switch (primitive) {
    case Primitive::add: return x + y;
    case Primitive::subtract: return x - y;
    case Primitive::multiply: return x * y;
    case Primitive::unscale:
    case Primitive::divide: return x / y;
    case Primitive::negate: return -x;
    case Primitive::abs: return std::fabs(x);
    case Primitive::minimum: return std::isunordered(x, y) ? NAN : std::fmin(x, y);
    case Primitive::maximum: return std::isunordered(x, y) ? NAN : std::fmax(x, y);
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
    case Primitive::multiply_add: return std::fma(x, y, z);
  }
  return NAN;
}

bool is_allowed(float result, double exact, double allowance) {
  if (std::isnan(exact)) return std::isnan(result);
  if (result == static_cast<float>(exact)) return true;
  if (allowance <= 0x1p-24 || std::isinf(exact)) return false;
  if (std::fabs(exact) < Limits::min()) return result == 0 || std::fabs(result - exact) <= allowance * Limits::min();
  return std::fabs(result - exact) <= allowance * std::fabs(exact);
}

// Rounded once or twice.
bool is_multiply_add(float result, float x, float y, float z) {
  const volatile float product = x * y;
  return result == std::fma(x, y, z) || is_allowed(result, product + z, 0);
}

// The special values, and every `step`-th bit pattern.
std::vector<float> spread_over_all_floats(std::uint32_t step) {
  std::vector<float> values = {NAN};
  for (const float special : {0.0f, Limits::denorm_min(), Limits::min(), 0.3f, 1.0f, std::nextafter(1.0f, 0.0f),
                              88.72283f, 88.72284f, 87.33654f, Limits::max(), Limits::infinity()})
    values.insert(values.end(), {special, -special});
  for (std::uint64_t bits = 0; bits < 1ULL << 32; bits += step)
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  return values;
}

void expect_allowed(int arity, std::array<std::vector<float>, 3> operands) {
  const std::size_t count = operands[0].size();
  for (std::vector<float>& operand : operands) operand.resize(count + max_lanes);
  const float *x = operands[0].data(), *y = operands[1].data(), *z = operands[2].data();
  std::vector<float> results(count + max_lanes);
  for (const Kernels* kernels : all_kernels())
    for (const epilogue::PrimitiveInfo& info : epilogue::primitives) {
      if (info.arity != arity) continue;
      kernels->loops<float>().apply(info.primitive, {{{x}, {y}, {z}}}, 1, std::ssize(results) - max_lanes,
                                    {results.data()});
      for (std::size_t i = 0; i < count; ++i) {
        const double exact = in_double(info.primitive, x[i], y[i], z[i]);
        if (info.primitive == Primitive::multiply_add && is_multiply_add(results[i], x[i], y[i], z[i])) continue;
        if (!is_allowed(results[i], exact, info.relative_error))
          FAIL() << kernels->target << ": " << info.name << " of " << std::hexfloat << x[i] << ", " << y[i] << ", "
                 << z[i] << " gave " << results[i] << " for " << exact;
      }
    }
}

TEST(CpuPrimitives, FunctionsKeepTheirAllowanceOverAllOfF32) {
  std::vector<float> values = spread_over_all_floats(40'009);
  for (int step = -50'000; step <= 50'000; ++step) values.push_back(static_cast<float>(step) * 2.1e-4f);
  expect_allowed(1, {values});
}

TEST(CpuPrimitives, OperatorsKeepTheirAllowanceForAllPairs) {
  const std::vector<float> values = spread_over_all_floats(30'000'001);
  std::array<std::vector<float>, 3> operands;
  for (const float x : values)
    for (const float y : values) {
      operands[0].push_back(x);
      operands[1].push_back(y);
      operands[2].push_back(-x - y);
    }
  expect_allowed(2, operands);
  expect_allowed(3, operands);
}

}  // namespace
}  // namespace stiletto::cpu
