#pragma once

#include <optional>

#include "numeric/rounding.cuh"
#include "reference/interval.h"
#include "stiletto/data_type.h"
#include "stiletto/rounding.h"

namespace stiletto::reference {

// Rounds to a real type as `convert` does. A draw is in [0, 1), and only stochastic rounding reads it.
class Rounder {
 public:
  explicit Rounder(DataType type, std::optional<Rounding> rounding = {});

  u64 code_of(double value, double draw = 0) const;
  double operator()(double value, double draw = 0) const;
  Interval operator()(const Interval& interval, const Interval& draw = {0, 0}) const;

  // How far `expected` lies outside the numbers that are nearest to `stored`; negative only if it rounds to it. This
  // takes a few instructions, because every element passes through here.
  double excess(double stored, double expected) const;

 private:
  Format format_;
  RoundingRule rule_;
  bool is_plain_f32_;
  double smallest_gap_ = 0, relative_gap_ = 0;  // Halves of the distance between neighbours.
};

}  // namespace stiletto::reference
