#pragma once

#include <cstdint>

#include "stiletto/tensor.h"

namespace stiletto {

// Values are computed in F64, and rounded to nearest even into the tensor's type; narrow floats and integers saturate.
// The parts of a random complex number are drawn apart; sequential and identity fills leave the imaginary one 0.
struct Distribution {
  enum class Kind { constant, uniform, gaussian, sequential, identity, metadata_2_of_4, metadata_1_of_2 };

  Kind kind = Kind::constant;
  double first = 0, second = 0;  // The arguments of the functions below.
  // Random values are rounded to multiples of 2^-fraction_bits, so 0 gives whole numbers. Negative leaves them alone.
  int fraction_bits = -1;
  // The chance that a uniform or Gaussian element is drawn at all. The others are 0.
  double nonzero_share = 1;

  static Distribution constant(double value, double imaginary = 0) { return {Kind::constant, value, imaginary}; }
  static Distribution uniform(double min, double max) { return {Kind::uniform, min, max}; }
  static Distribution whole_numbers(int min, int max) { return {Kind::uniform, 1.0 * min, 1.0 * max, 0}; }
  static Distribution gaussian(double mean, double deviation, double nonzero_share = 1) {
    return {Kind::gaussian, mean, deviation, -1, nonzero_share};
  }
  // start + step * i, where i counts the elements with the last axis varying fastest.
  static Distribution sequential(double start, double step) { return {Kind::sequential, start, step}; }
  // 1 where the last two coordinates are equal, and 0 elsewhere.
  static Distribution identity() { return {Kind::identity}; }
  // For an unsigned tensor: in every 4 bits, a random valid code of where a 2:4 sparse operand's values belong.
  static Distribution sparse_metadata(DataType operand);
};

// An element's value follows from the seed and its coordinates alone, whatever the layout or the device.
// Memory between the elements is left as it is. Returns when the fill is done.
void fill(const TensorView& to, const Distribution& distribution, std::uint64_t seed = 0);

}  // namespace stiletto
