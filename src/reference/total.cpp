#include "reference/total.h"

#include <algorithm>
#include <cmath>

#include "reference/survey.h"

namespace stiletto::reference {
namespace {

using epilogue::Reduction;

// Engines add in trees of a few levels, whose serial runs are a few hundred long. That is the most additions that one
// term passes through, and what their roundings amount to if they all fall one way, as they do for constant data.
constexpr double worst_depth = 2048, likely_depth = 128;

// Also keeps an interval of only NaN empty.
Interval magnitudes_of(const Interval& x) {
  return {std::max({x.low, -x.high, 0.0}), std::max(x.high, -x.low), x.has_nan};
}

double square_if_positive(double x) { return x > 0 ? x * x : 0; }

}  // namespace

Interval Reduced::within(double share) const {
  if (std::isinf(share) || !std::isfinite(value)) return worst;
  return {std::max(worst.low, value - std::max(0.0, value - likely.low) * share),
          std::min(worst.high, value + std::max(0.0, likely.high - value) * share), likely.has_nan};
}

Total::Total(Reduction reduction, const Precision& precision)
    : reduction_(reduction), precision_(&precision), value_(info_of(reduction).identity) {
  likely_.combined = worst_.combined = {value_, value_};
}

double Total::combine(double x, double y) const {
  return reduction_ == Reduction::sum ? x + y : apply(info_of(reduction_).combine, x, y);
}

void Total::add(double term) {
  value_ = combine(value_, info_of(reduction_).of_magnitudes ? std::abs(term) : term);
  ++count_;
}

void Total::add(double term, const TermRanges& ranges) {
  add(term);
  include(ranges.worst, worst_);
  if (reduction_ != Reduction::sum) return include(ranges.likely, likely_);
  include(ranges.steady, likely_);
  likely_.combined.has_nan |= ranges.likely.has_nan;
  squares_below_ += square_if_positive(ranges.steady.low - ranges.likely.low);
  squares_above_ += square_if_positive(ranges.likely.high - ranges.steady.high);
  if (grain_ > 0) grain_ = ranges.worst.low == ranges.worst.high ? std::min(grain_, grain_of(ranges.worst.low)) : 0;
}

void Total::merge(const Total& other) {
  value_ = combine(value_, other.value_);
  count_ += other.count_;
  include(other.likely_, likely_);
  include(other.worst_, worst_);
  squares_below_ += other.squares_below_;
  squares_above_ += other.squares_above_;
  grain_ = std::min(grain_, other.grain_);
}

[[gnu::flatten]] void Total::include(const Interval& term, Bounds& bounds) const {
  Bounds alone = {info_of(reduction_).of_magnitudes ? magnitudes_of(term) : term};
  if (reduction_ == Reduction::sum) {
    alone = {term, std::max(term.low, 0.0), std::max(-term.low, 0.0), std::max(term.high, 0.0),
             std::max(-term.high, 0.0)};
  } else if (reduction_ == Reduction::prod) {
    const Interval sizes = magnitudes_of(term);
    alone.growth = std::max(sizes.high, 1.0);
    alone.decay = std::min(sizes.low, 1.0);
  }
  include(alone, bounds);
}

void Total::include(const Bounds& other, Bounds& bounds) const {
  Interval& ours = bounds.combined;
  const Interval& theirs = other.combined;
  ours.has_nan |= theirs.has_nan;
  switch (reduction_) {
    case Reduction::sum:
      bounds.low_gain += other.low_gain;
      bounds.low_loss += other.low_loss;
      bounds.high_gain += other.high_gain;
      bounds.high_loss += other.high_loss;
      break;
    case Reduction::prod:
      ours = unrounded_product(ours, theirs);
      bounds.growth *= other.growth;
      bounds.decay *= other.decay;
      break;
    case Reduction::max:
    case Reduction::amax:
      ours = {std::max(ours.low, theirs.low), std::max(ours.high, theirs.high), ours.has_nan};
      break;
    case Reduction::min: ours = {std::min(ours.low, theirs.low), std::min(ours.high, theirs.high), ours.has_nan}; break;
  }
}

Interval Total::range_of_sum(const Bounds& bounds, double depth) const {
  // Every partial sum is a whole number of grains, and lies between the losses and the gains.
  const bool is_exact = std::max(worst_.high_gain, worst_.low_loss) <= grain_ / precision_->rounding && grain_ > 0;
  const double slack = is_exact ? 0 : std::expm1(std::min(static_cast<double>(count_), depth) * precision_->rounding);
  const bool may_rise = bounds.high_gain * (1 + slack) > precision_->largest;
  const bool may_fall = bounds.low_loss * (1 + slack) > precision_->largest;
  return {may_fall ? -infinity : bounds.low_gain * (1 - slack) - bounds.low_loss * (1 + slack),
          may_rise ? infinity : bounds.high_gain * (1 + slack) - bounds.high_loss * (1 - slack),
          bounds.combined.has_nan || (may_rise && may_fall)};
}

Interval Total::range_of_product(const Bounds& bounds) const {
  Interval range = bounds.combined;
  const auto count = static_cast<double>(count_);
  const double slack = std::expm1(count * precision_->rounding);
  const bool may_overflow = bounds.growth * (1 + slack) > precision_->largest;
  const bool may_underflow = bounds.decay < precision_->smallest_normal * (1 + slack);
  if (may_overflow && may_underflow) return {-infinity, infinity, true};
  if (range.low > range.high) return range;

  // If the whole fits F32's significand then so does each part, and a factor of 0 makes every rounding harmless.
  const bool is_exact = range.low == range.high && static_cast<float>(range.low) == range.low;
  if (!is_exact || (may_underflow && range.low != 0)) {
    const double lost = may_underflow ? count * precision_->smallest * bounds.growth * (1 + slack) : 0;
    range.low = range.low * (range.low > 0 ? 1 - std::min(slack, 0.999) : 1 + slack) - lost;
    range.high = range.high * (range.high < 0 ? 1 - std::min(slack, 0.999) : 1 + slack) + lost;
  }
  if (may_overflow && range.high > 0) range.high = infinity;
  if (may_overflow && range.low < 0) range.low = -infinity;
  return range;
}

Reduced Total::result() const {
  if (reduction_ == Reduction::prod) return {value_, range_of_product(likely_), range_of_product(worst_)};
  if (reduction_ != Reduction::sum) return {value_, likely_.combined, worst_.combined};
  // Errors that the terms share add up, and the rest add up like a random walk.
  Interval likely = range_of_sum(likely_, likely_depth);
  likely.low -= std::sqrt(squares_below_);
  likely.high += std::sqrt(squares_above_);
  return {value_, likely, range_of_sum(worst_, worst_depth)};
}

}  // namespace stiletto::reference
