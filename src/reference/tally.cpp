#include "reference/tally.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <tuple>

namespace stiletto::reference {
namespace {

// A handful of errors say little about their mean, so a norm counts this many more elements than it has.
constexpr double spare_elements = 16;

std::string text_of(const std::array<std::int64_t, 3>& coordinates) {
  return fmt::format("(batch {}, row {}, column {})", coordinates[0], coordinates[1], coordinates[2]);
}

// Enough to tell the value from its neighbours in F32, or if it is not one of those in float64.
int digits_for(double stored) { return static_cast<float>(stored) == stored || std::isnan(stored) ? 9 : 17; }

std::string text_of(const Interval& interval, int digits) {
  if (interval.low > interval.high) return "only NaN";
  if (interval.low == interval.high && !interval.has_nan) return fmt::format("only {:.{}g}", interval.low, digits);
  return fmt::format("{:.{}g} to {:.{}g}{}", interval.low, digits, interval.high, digits,
                     interval.has_nan ? " or NaN" : "");
}

}  // namespace

void Tally::add_deviation(const Deviation& deviation) {
  consider_for_worst(deviation);
  ++deviations_;
  if (std::isfinite(deviation.excess)) excess_squares_ += deviation.excess * deviation.excess;
  if (!deviation.wrong) {
    share_squares_ += deviation.share * deviation.share;
    return;
  }
  ++wrong_elements_;
  for (std::size_t axis = 0; axis < wrong_box_.size(); ++axis) {
    const std::int64_t at = deviation.coordinates[axis];
    wrong_box_[axis] = {std::min(wrong_box_[axis].first, at), std::max(wrong_box_[axis].last, at)};
  }
}

void Tally::add_row(const Tally& row) {
  merge(row);
  if (row.norm_share() > worst_row_share_) {
    worst_row_share_ = row.norm_share();
    worst_row_ = row.worst_.coordinates;
  }
}

void Tally::merge(const Tally& other) {
  if (other.deviations_ > 0) consider_for_worst(other.worst_);
  elements_ += other.elements_;
  exact_sums_ += other.exact_sums_;
  deviations_ += other.deviations_;
  wrong_elements_ += other.wrong_elements_;
  expected_squares_ += other.expected_squares_;
  excess_squares_ += other.excess_squares_;
  share_squares_ += other.share_squares_;
  for (std::size_t axis = 0; axis < wrong_box_.size(); ++axis) {
    const Span& theirs = other.wrong_box_[axis];
    wrong_box_[axis] = {std::min(wrong_box_[axis].first, theirs.first), std::max(wrong_box_[axis].last, theirs.last)};
  }
  if (other.worst_row_share_ > worst_row_share_) {
    worst_row_share_ = other.worst_row_share_;
    worst_row_ = other.worst_row_;
  }
}

Verdict Tally::verdict() const {
  const int digits = digits_for(worst_.stored);
  std::string summary;
  if (wrong_elements_ > 0) {
    const auto& [entries, rows, columns] = wrong_box_;
    summary = fmt::format(
        "{} of {} elements are wrong, in batches {}-{}, rows {}-{}, columns {}-{}; the worst, {}, is {:.{}g} where the "
        "reference has {:.{}g} and allows {}",
        wrong_elements_, elements_, entries.first, entries.last, rows.first, rows.last, columns.first, columns.last,
        text_of(worst_.coordinates), worst_.stored, digits, worst_.expected, digits, text_of(worst_.allowed, digits));
  } else if (deviations_ == 0) {
    summary = fmt::format("all {} elements equal the rounded reference", elements_);
  } else {
    summary =
        fmt::format("the worst element, {}, is {:.{}g} where the reference has {:.{}g}: {:.2g} of its likely bound",
                    text_of(worst_.coordinates), worst_.stored, digits, worst_.expected, digits, worst_.share);
  }

  const bool norm_passed = norm_share() <= 1 && worst_row_share_ <= 1;
  if (deviations_ > 0) {
    const double norm = expected_squares_ > 0 ? std::sqrt(excess_squares_ / expected_squares_) : 0;
    summary += fmt::format("; error norm beyond rounding {:.2g} of the result's", norm);
    if (wrong_elements_ == 0 && norm_share() > 0)
      summary += fmt::format(", {:.2g} of its bound {:.2g} (worst row {:.2g})", norm_share(), norm / norm_share(),
                             worst_row_share_);
  }
  if (exact_sums_ > 0) summary += fmt::format("; {} sums had to be exact", exact_sums_);
  if (wrong_elements_ == 0 && !norm_passed)
    summary =
        fmt::format("the error's norm is too large, most of all in the row of {}; {}", text_of(worst_row_), summary);
  return {wrong_elements_ == 0 && norm_passed, summary};
}

double Tally::norm_share() const {
  return std::sqrt(share_squares_ / (static_cast<double>(deviations_) + spare_elements));
}

// Ties go to the first element, whichever thread comes first.
void Tally::consider_for_worst(const Deviation& deviation) {
  if (deviations_ == 0 || std::tie(worst_.wrong, worst_.share, deviation.coordinates) <
                              std::tie(deviation.wrong, deviation.share, worst_.coordinates))
    worst_ = deviation;
}

}  // namespace stiletto::reference
