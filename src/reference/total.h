// One block of a reduction: its true result, and what a right engine may get by combining its terms in another order.
#pragma once

#include <cstdint>
#include <limits>

#include "epilogue/reductions.h"
#include "reference/interval.h"

namespace stiletto::reference {

struct Reduced {
  double value = 0;
  Interval likely, worst;

  // What an error of this share of the likely one gives; for an infinite share, the worst.
  Interval within(double share) const;
};

// A term's ranges under the allowances of the sums over K that it follows from.
struct TermRanges {
  Interval steady, likely, worst;
};

class Total {
 public:
  Total(epilogue::Reduction reduction, const Precision& precision);

  void add(double term);
  void add(double term, const TermRanges& ranges);
  void merge(const Total& other);

  Reduced result() const;  // Its intervals mean something only if every term came with ranges.

 private:
  // What does not depend on the order of some terms, and is enough to bound their result in any order.
  struct Bounds {
    Interval combined;  // Without rounding. A sum uses only its `has_nan`.
    // For a sum, the totals of the positive and of the negative ends, at each end of the terms.
    double low_gain = 0, low_loss = 0, high_gain = 0, high_loss = 0;
    // For a product, the largest and the smallest magnitude that some of the terms can give.
    double growth = 1, decay = 1;
  };

  double combine(double x, double y) const;
  void include(const Interval& term, Bounds& bounds) const;
  void include(const Bounds& other, Bounds& bounds) const;
  Interval range_of_sum(const Bounds& bounds, double depth) const;
  Interval range_of_product(const Bounds& bounds) const;

  epilogue::Reduction reduction_;
  const Precision* precision_;
  double value_;
  std::int64_t count_ = 0;
  Bounds likely_, worst_;
  // For a sum, `likely_` holds the steady ranges, and these the squares of what the likely ones add below and above.
  double squares_below_ = 0, squares_above_ = 0;
  double grain_ = std::numeric_limits<double>::max();  // A power of two that divides every term, or 0.
};

}  // namespace stiletto::reference
