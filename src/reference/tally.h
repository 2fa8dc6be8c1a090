// What verification has found so far in one output, and the verdict that follows from it.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "reference/interval.h"
#include "reference/verify.h"

namespace stiletto::reference {

// An element that is not the reference's value, correctly rounded.
struct Deviation {
  std::array<std::int64_t, 3> coordinates = {};
  double stored = 0, expected = 0;
  double excess = 0;  // The distance between them, less what the output's rounding explains.
  // The error in the sums that would explain the excess, as a share of the likely one; or of the worst, if it is wrong.
  double share = 0;
  bool wrong = false;
  Interval allowed = {};  // Filled in only if it is wrong.
};

class Tally {
 public:
  void add_element(double expected) {
    ++elements_;
    if (std::isfinite(expected)) expected_squares_ += expected * expected;
  }
  void add_exact_sums(std::int64_t count) { exact_sums_ += count; }
  void add_deviation(const Deviation& deviation);  // Of an element that was added too.

  // A row's norm is checked by itself too, or a fault in one tile would drown among the others.
  void add_row(const Tally& row);
  void merge(const Tally& other);

  Verdict verdict() const;

 private:
  struct Span {
    std::int64_t first = std::numeric_limits<std::int64_t>::max(), last = 0;
  };

  double norm_share() const;
  void consider_for_worst(const Deviation& deviation);

  std::int64_t elements_ = 0, exact_sums_ = 0, deviations_ = 0, wrong_elements_ = 0;
  double expected_squares_ = 0, excess_squares_ = 0, share_squares_ = 0;
  Deviation worst_;
  std::array<Span, 3> wrong_box_;
  double worst_row_share_ = 0;
  std::array<std::int64_t, 3> worst_row_ = {};  // Its worst element.
};

}  // namespace stiletto::reference
