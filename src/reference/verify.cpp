// An element that differs from the reference is traced back: how wrong must its sum over K have been, for the epilogue
// to give what is stored? That is a fair measure for any epilogue, even one that saturates or jumps.
#include "reference/verify.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <vector>

#include "epilogue/parser.h"
#include "numeric/types.h"
#include "reference/error_model.h"
#include "reference/formula.h"
#include "reference/sums.h"
#include "reference/tally.h"

namespace stiletto::reference {
namespace {

// The search for an element's error starts at this share of the likely allowance, which explains nearly all of them.
constexpr double first_radius_share = 0.25;

bool same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

// D's rounding, for finite numbers, in a few instructions: every element passes through here.
class Rounding {
 public:
  explicit Rounding(const Format& format)
      : smallest_normal_(std::ldexp(1.0, format.min_exponent())),
        half_last_place_(std::ldexp(0.5, -format.mantissa_bits)) {}

  // How far `expected` lies outside the numbers that round to `stored`; negative if it is among them.
  double excess(double stored, double expected) const {
    if (!std::isfinite(stored) || !std::isfinite(expected)) return infinity;
    // The gap below a power of two is the smaller one.
    const double size = std::min(std::abs(stored), std::abs(expected));
    const double power = std::bit_cast<double>(std::bit_cast<u64>(size) & formats::f64.infinity_magnitude());
    return std::abs(stored - expected) - std::max(power, smallest_normal_) * half_last_place_;
  }

 private:
  double smallest_normal_, half_last_place_;
};

Interval around(double sum, double radius) {
  if (std::isinf(radius)) return {-infinity, infinity, true};
  Interval interval;
  interval.include(sum - radius);
  interval.include(sum + radius);
  return interval;
}

// Judges rows of one panel. Each thread takes a copy.
class Judge {
 public:
  Judge(const epilogue::Graph& graph, const GemmArguments& arguments, const ErrorModel& model, const Panel& panel)
      : formula_(graph, arguments, panel),
        stored_(window_of(arguments.d, panel)),
        type_(arguments.d.type),
        rounding_(format_of(type_)),
        model_(model),
        panel_(panel) {}

  Tally judge_row(std::int64_t row, std::span<const Sum> sums) {
    expected_.resize(sums.size());
    formula_.evaluate(row, sums, expected_);

    Tally tally;
    suspects_.clear();
    allowances_.clear();
    results_.clear();
    for (std::int64_t column = 0; column < panel_.columns; ++column) {
      const double stored = stored_.at(row, column), expected = expected_[column];
      tally.add_element(expected, model_.must_be_exact(sums[column]));
      if (rounding_.excess(stored, expected) < 0 || same(stored, round_to(type_, expected))) continue;
      suspects_.push_back(column);
      allowances_.push_back(model_.allowance_for(sums[column]));
      results_.push_back(around(sums[column].value, allowances_.back().likely * first_radius_share));
    }

    formula_.evaluate(row, suspects_, results_);
    for (std::size_t i = 0; i < suspects_.size(); ++i)
      tally.add_deviation(trace_back(row, suspects_[i], sums[suspects_[i]].value, allowances_[i], results_[i]));
    return tally;
  }

 private:
  // `results` starts as what the epilogue may give for a sum that is off by the first radius.
  Deviation trace_back(std::int64_t row, std::int64_t column, double sum, const Allowance& allowance,
                       Interval results) {
    const double stored = stored_.at(row, column), expected = expected_[column];
    Deviation deviation = {.coordinates = {panel_.entry, panel_.first_row + row, panel_.first_column + column},
                           .stored = stored,
                           .expected = expected,
                           .excess = rounding_.excess(stored, expected)};
    double too_small = 0, radius = allowance.likely * first_radius_share;
    while (!explains(results, stored)) {
      if (radius >= allowance.worst) {
        deviation.wrong = true;
        deviation.allowed = round_to(type_, results);
        deviation.share_of_worst = share_of_way(deviation, results, infinity);
        return deviation;
      }
      too_small = radius;
      radius = std::min(2 * radius, allowance.worst);
      results = around(sum, radius);
      formula_.evaluate(row, {&column, 1}, {&results, 1});
    }
    if (allowance.worst > 0 && std::isfinite(allowance.worst)) {
      const double error = std::max(too_small, radius * std::min(1.0, share_of_way(deviation, results, 1)));
      deviation.share_of_worst = error / allowance.worst;
      deviation.share_of_likely = error / allowance.likely;
    }
    return deviation;
  }

  // The first test only saves time: a finite stored value rounds to itself.
  bool explains(const Interval& results, double stored) const {
    return (std::isfinite(stored) && results.contains(stored)) || round_to(type_, results).contains(stored);
  }

  // How far the stored value lies along the way from the expected one to the end of `results`.
  static double share_of_way(const Deviation& deviation, const Interval& results, double if_meaningless) {
    const double way =
        deviation.stored > deviation.expected ? results.high - deviation.expected : deviation.expected - results.low;
    return way > 0 && std::isfinite(deviation.excess) ? deviation.excess / way : if_meaningless;
  }

  Formula formula_;
  ResidentMatrix stored_;
  DataType type_;
  Rounding rounding_;
  const ErrorModel& model_;
  Panel panel_;

  // Of the row in hand. The suspects are the columns that differ from the rounded reference.
  std::vector<double> expected_;
  std::vector<std::int64_t> suspects_;
  std::vector<Allowance> allowances_;
  std::vector<Interval> results_;
};

}  // namespace

Verdict verify(const GemmProblem& problem, const GemmArguments& arguments, Accumulation accumulation) {
  const epilogue::Graph graph = epilogue::parse(problem.epilogue, problem.inputs, problem.d.type);
  const ErrorModel model(problem, arguments, accumulation);
  Tally total;
  std::mutex mutex;
  for_each_panel(problem, arguments, [&](const Panel& panel, std::span<const Sum> sums) {
    const Judge shared_judge(graph, arguments, model, panel);
    for_each_band(panel.rows, panel.columns, [&](std::int64_t first_row, std::int64_t end_row) {
      Judge judge = shared_judge;
      Tally band;
      for (std::int64_t row = first_row; row < end_row; ++row)
        band.add_row(judge.judge_row(row, sums.subspan(row * panel.columns, panel.columns)));
      const std::scoped_lock lock(mutex);
      total.merge(band);
    });
  });
  return total.verdict();
}

}  // namespace stiletto::reference
