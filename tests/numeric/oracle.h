// What a conversion should give, worked out with MPFR from each format's published parameters. It shares nothing with
// the library but the random draw of stochastic rounding.
#pragma once

#include <cstdint>
#include <string>

#include "stiletto/data_type.h"
#include "stiletto/rounding.h"

namespace stiletto::oracle {

// Holds every value of every real type.
using Real = long double;

Real value_of(DataType type, std::uint64_t code);

// A value's place among those of a type, as if the type had no largest one.
class Neighbours {
 public:
  Neighbours(Real value, DataType type);
  Neighbours(const std::string& decimal, DataType type);

  // Needs a mode and a choice of saturation.
  Real result(const ConversionOptions& options, std::int64_t index) const;

 private:
  void locate();
  Real round(const ConversionOptions& options, std::int64_t index) const;

  DataType type_;
  Real inner_ = 0, outer_ = 0, nearest_ = 0;
  double share_ = 0;  // Of the way from the inner to the outer, rounded down.
  bool is_special_ = false, is_zero_ = false, is_subnormal_ = false;
};

// NaN equals NaN, and -0 differs from 0.
bool same(Real left, Real right);

}  // namespace stiletto::oracle
