#pragma once

#include "stiletto/tensor.h"

namespace stiletto::reference {

// What the error model needs to know of an operand's numbers, or of its scales.
struct Survey {
  // The largest power of two that divides them all, up to 2^64; 0 if none does, or if it is less than what was asked.
  double grain = 0x1p64;
  double largest = 0;    // In magnitude. Meaningless if the grain is 0.
  double sign_bias = 0;  // |positive ones - negative ones| / all, among those that were looked at.
};

double grain_of(double value);

// Stops early once the grain is known to be less than `least_grain`, so that random data costs little.
Survey survey(const TensorView& view, double least_grain);

}  // namespace stiletto::reference
