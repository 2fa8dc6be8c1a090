// The sums of a GEMM as an engine would form them, with faults on request, to test the check with.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "numeric/types.h"
#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto {

struct SimulatedEngine {
  // An instruction aligns its products and the running sum to the largest exponent among them, keeps `aligned_bits`
  // below it, adds exactly, and keeps `result_bits` below the sum's leading one. Both truncate. 0 means F32 FMA.
  int instruction_depth = 1, aligned_bits = 0, result_bits = 0;
  bool promotes = false;  // The running sum moves to F32, and meets its scales, every 128 values of K.
  std::int64_t first_dropped = 0, dropped = 0;

  static SimulatedEngine fma() { return {}; }
  static SimulatedEngine wide_tensor_cores() { return {16, 25, 23}; }
  static SimulatedEngine fp8_tensor_cores(bool fast) { return {32, 13, 13, !fast}; }

  // Writes D = A * B for one matrix, with scales only if it promotes.
  void run(const GemmProblem& problem, const GemmArguments& arguments) const {
    const Rows a(arguments.a, false), b(arguments.b, true);
    std::vector<double> d;
    for (std::int64_t row = 0; row < problem.m; ++row) {
      for (std::int64_t column = 0; column < problem.n; ++column) {
        const std::int64_t run = promotes ? 128 : problem.k;
        float total = 0;
        for (std::int64_t first = 0; first < problem.k; first += run) {
          const double sum = sum_run(a.terms(row), b.terms(column), first, std::min(first + run, problem.k));
          total = std::fma(static_cast<float>(sum), a.scale(row, first) * b.scale(column, first), total);
        }
        d.push_back(total);
      }
    }
    write_values(d, arguments.d);
  }

 private:
  struct Term {
    double value;
    double power;  // 2 to the exponent in its code; 0 for a zero.
  };

  // An operand with K along its rows.
  class Rows {
   public:
    Rows(const OperandView& operand, bool transposed) : block_(operand.block) {
      const TensorView data = transposed ? operand.data.transposed() : operand.data;
      k_ = data.shape[-1];
      const int min_exponent = format_of(data.type).min_exponent();
      for (const double value : read_values(data))
        terms_.push_back({value, value == 0 ? 0 : std::ldexp(1.0, std::max(std::ilogb(value), min_exponent))});
      if (transposed) std::swap(block_.rows, block_.columns);
      if (operand.scales) scales_ = read_values(transposed ? operand.scales->transposed() : *operand.scales);
    }

    const Term* terms(std::int64_t row) const { return terms_.data() + row * k_; }
    float scale(std::int64_t row, std::int64_t depth) const {
      const std::int64_t index = row / block_.rows * divide_up(k_, block_.columns) + depth / block_.columns;
      return scales_.empty() ? 1 : static_cast<float>(scales_[index]);
    }

   private:
    Block block_;
    std::int64_t k_ = 0;
    std::vector<Term> terms_;
    std::vector<double> scales_;
  };

  static double power_of(double value) { return value == 0 ? 0 : std::ldexp(1.0, std::ilogb(value)); }
  static double truncate(double value, double unit) {
    return unit == 0 ? 0 : static_cast<double>(static_cast<std::int64_t>(value / unit)) * unit;
  }

  double sum_run(const Term* a, const Term* b, std::int64_t first, std::int64_t end) const {
    double sum = 0;
    for (; first < end; first += instruction_depth) {
      if (first >= first_dropped && first < first_dropped + dropped) continue;
      if (aligned_bits == 0) {
        sum = static_cast<float>(sum + a[first].value * b[first].value);
        continue;
      }
      const std::int64_t last = std::min(first + instruction_depth, end) - 1;
      double largest = power_of(sum);
      for (std::int64_t l = first; l <= last; ++l) largest = std::max(largest, a[l].power * b[l].power);
      const double unit = std::ldexp(largest, -aligned_bits);
      sum = truncate(sum, unit);
      for (std::int64_t l = first; l <= last; ++l) sum += truncate(a[l].value * b[l].value, unit);
      sum = truncate(sum, std::ldexp(power_of(sum), -result_bits));
    }
    return sum;
  }
};

}  // namespace stiletto
