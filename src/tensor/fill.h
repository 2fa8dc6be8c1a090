#pragma once

#include <cstdint>

#include "stiletto/tensor.h"

namespace stiletto {

struct Distribution {
  enum class Kind { constant, uniform, gaussian };

  Kind kind = Kind::constant;
  double first = 0;   // The constant, the minimum or the mean.
  double second = 0;  // The maximum or the standard deviation.
  // Random values are rounded to multiples of 2^-fraction_bits, so 0 gives whole numbers. Negative leaves them alone.
  int fraction_bits = -1;

  static Distribution constant(double value) { return {Kind::constant, value}; }
  static Distribution uniform(double min, double max) { return {Kind::uniform, min, max}; }
  static Distribution whole_numbers(int min, int max) { return {Kind::uniform, 1.0 * min, 1.0 * max, 0}; }
  static Distribution gaussian(double mean, double deviation) { return {Kind::gaussian, mean, deviation}; }
};

// An element's value follows from the seed and its coordinates alone, whatever the strides or the device.
// Memory between the elements is left as it is. Returns when the fill is done.
void fill(const TensorView& to, const Distribution& distribution, std::uint64_t seed = 0);

}  // namespace stiletto
