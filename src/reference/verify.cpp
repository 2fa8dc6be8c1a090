// An element that differs from the reference is traced back: how wrong must its sum over K have been, for the epilogue
// to give what is stored? That is a fair measure for any epilogue, even one that saturates or jumps.
#include "reference/verify.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "epilogue/parser.h"
#include "numeric/scalar.h"
#include "reference/error_model.h"
#include "reference/formula.h"
#include "reference/sums.h"
#include "reference/tally.h"

namespace stiletto::reference {
namespace {

// The search for an element's error starts at this share of the likely allowance, which explains nearly all of them.
constexpr double first_radius_share = 0.25;

bool same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

// The distance from `expected` to the nearest number that rounds to `stored`.
double excess_over_rounding(DataType type, double stored, double expected) {
  if (!std::isfinite(stored) || !std::isfinite(expected)) return infinity;
  const double size = std::abs(stored);
  const bool outwards = stored == 0 || expected / stored > 1;
  const double neighbour = type == DataType::f32 ? std::nextafter(static_cast<float>(size), outwards ? INFINITY : 0.0F)
                                                 : decode(type, encode(type, size) + (outwards ? 1 : -1));
  const double gap = std::isfinite(neighbour) ? std::abs(neighbour - size) : 0;
  return std::max(0.0, std::abs(stored - expected) - gap / 2);
}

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
        model_(model),
        panel_(panel) {}

  Tally judge_row(std::int64_t row, std::span<const Sum> sums) {
    Tally tally;
    for (std::int64_t column = 0; column < panel_.columns; ++column) {
      const Sum& sum = sums[column];
      const double stored = stored_.at(row, column), expected = formula_.evaluate(sum.value, row, column);
      const Allowance allowance = model_.allowance_for(sum);
      tally.add_element(expected, allowance.worst == 0);
      if (same(stored, round_to(type_, expected))) continue;

      Deviation deviation = {.coordinates = {panel_.entry, panel_.first_row + row, panel_.first_column + column},
                             .stored = stored,
                             .expected = expected,
                             .excess = excess_over_rounding(type_, stored, expected)};
      trace_back(deviation, allowance,
                 [&](double radius) { return formula_.evaluate(around(sum.value, radius), row, column); });
      tally.add_deviation(deviation);
    }
    return tally;
  }

 private:
  // `results_within(radius)` is what the epilogue may give for a sum that is off by at most that.
  template <class Results>
  void trace_back(Deviation& deviation, const Allowance& allowance, Results results_within) const {
    const auto explains = [&](const Interval& results) { return round_to(type_, results).contains(deviation.stored); };
    double too_small = 0, radius = allowance.likely * first_radius_share;
    Interval results = results_within(radius);
    while (!explains(results)) {
      if (radius >= allowance.worst) {
        deviation.wrong = true;
        deviation.allowed = round_to(type_, results);
        deviation.share_of_worst = share_of_way(deviation, results, infinity);
        return;
      }
      too_small = radius;
      radius = std::min(2 * radius, allowance.worst);
      results = results_within(radius);
    }
    if (allowance.worst == 0 || std::isinf(allowance.worst)) return;
    const double error = std::max(too_small, radius * std::min(1.0, share_of_way(deviation, results, 1)));
    deviation.share_of_worst = error / allowance.worst;
    deviation.share_of_likely = error / allowance.likely;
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
  const ErrorModel& model_;
  Panel panel_;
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
