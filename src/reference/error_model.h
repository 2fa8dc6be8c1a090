// How far a right engine's sum over K may be from the true one. docs/accuracy.md gives the reasoning.
#pragma once

#include <array>
#include <complex>
#include <cstdint>

#include "reference/factor.cuh"
#include "reference/interval.h"
#include "reference/survey.h"
#include "reference/verify.h"

namespace stiletto::reference {

// All are 0 if the sum must be exact, and infinite if it may overflow.
struct Allowance {
  double worst = 0;   // Cannot be exceeded, whatever the order of the terms.
  double likely = 0;  // Several times the root mean square of the error, for such a sum. At most `worst`.
  double steady = 0;  // The part of `likely` that may not cancel when such sums are added up.
};

// The sums of one entry of the batch.
struct Circumstances {
  Accumulation accumulation;
  Precision graph;  // That of the epilogue.
  std::int64_t depth;
  std::complex<double> alpha;
  std::array<Survey, 2> surveys;  // Of A and of B.
};

class ErrorModel {
 public:
  ErrorModel() = default;  // For an epilogue without a product.
  ErrorModel(const GemmProblem& problem, const Circumstances& circumstances);

  bool must_be_exact(const Sum& sum) const { return sum.magnitude == 0 || sum.magnitude < exact_below_; }
  Allowance allowance_for(const Sum& sum) const;

 private:
  void allow_for_tensor_cores(const GemmProblem& problem);
  void allow_for_math(const GemmProblem& problem);
  double limit_of_exact_sums(const GemmProblem& problem, const Circumstances& circumstances) const;

  double k_ = 0;  // The real terms of a sum that may be rounded.
  Precision sums_ = single_precision;
  // The tensor cores' accumulator: its last place as a share of its largest term, and how many terms it takes before
  // its sum moves to F32. Both are 0 without tensor cores.
  double truncation_ = 0, run_ = 0;
  double instructions_ = 0;      // In one run.
  double f16_roundings_ = 0;     // Of the running sum.
  double product_error_ = 0;     // From rounded operands, as a share of the product.
  double worst_share_ = 0;       // Of the sum of magnitudes.
  double sign_bias_ = 0;         // Of the products, if A's signs are independent of B's.
  bool is_over_pixels_ = false;  // A weight gradient's sums, which may have millions of terms.
  double exact_below_ = 0;       // A smaller sum of magnitudes is free of any rounding.
};

}  // namespace stiletto::reference
