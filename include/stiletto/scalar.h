#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stiletto/data_type.h"
#include "stiletto/rounding.h"

namespace stiletto {

// One element of any type, as the bits that memory would hold.
struct Scalar {
  DataType type = DataType::f64;
  std::uint64_t code = 0;
  std::uint64_t imaginary_code = 0;  // 0 for a real type.

  // An f64.
  static Scalar of(double value);

  // Exact, except for integers of more than 53 bits.
  double real() const;
  double imaginary() const;

  bool operator==(const Scalar&) const = default;  // Of the bits: NaN equals itself, and -0 differs from 0.
};

// Throws for a complex value and a real type. `index` is the element's, for stochastic rounding.
Scalar convert(const Scalar& value, DataType to, const ConversionOptions& options = {}, std::int64_t index = 0);

// Reads "-12", "0.3", "1e-5", "inf", "nan" or "1.5-2i", and rounds the exact decimal value once, in any locale.
Scalar parse_scalar(std::string_view text, DataType type, const ConversionOptions& options = {},
                    std::int64_t index = 0);

// Text that parse_scalar reads back as the same value.
std::string to_string(const Scalar& value);

}  // namespace stiletto
