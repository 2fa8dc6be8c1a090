#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stiletto/scalar.h"
#include "stiletto/tensor.h"

namespace stiletto {

// When two elements match. Except bitwise, 0 matches -0, NaN matches any NaN, and an infinity matches only itself.
struct Tolerance {
  enum class Kind { bitwise, ulps, relative };

  Kind kind = Kind::ulps;
  std::uint64_t max_ulps = 0;
  double epsilon = 0, nonzero_floor = 0;

  static Tolerance bitwise() { return {Kind::bitwise}; }
  static Tolerance exact() { return ulps(0); }
  // At most this many steps from one value of the type to the next, in each part of a complex number.
  static Tolerance ulps(std::uint64_t count) { return {Kind::ulps, count}; }
  // x = y, or |x - y| < epsilon * (|x| + |y|). The floor replaces that sum if it is larger, or if x or y is 0.
  static Tolerance relative(double epsilon, double nonzero_floor) {
    return {Kind::relative, 0, epsilon, nonzero_floor};
  }
};

struct Comparison {
  struct Element {
    Extents coordinates;
    Scalar actual, expected;
    double error = 0;  // The quotient that is held against epsilon, or else ulps. Infinite if only one is finite.
  };

  std::int64_t mismatch_count = 0;
  // The mismatch with the largest error or, without any, the match; of equals, the first. Nothing for empty tensors.
  std::optional<Element> worst;

  bool passed() const { return mismatch_count == 0; }
};

// Compares views of one shape and type, in any layouts, on the device where `actual` lives. Follows the work on the
// default stream.
Comparison compare(const TensorView& actual, const TensorView& expected,
                   const Tolerance& tolerance = Tolerance::exact());

// Such as "2 elements differ; the worst, at [1, 7], is 3 for 2.5 (error 64)".
std::string to_string(const Comparison& comparison);

}  // namespace stiletto
