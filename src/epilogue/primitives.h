// The functions that every engine implements. All others are defined from these, in the epilogue language itself.
#pragma once

#include <string_view>

namespace stiletto::epilogue {

// A NaN operand gives NaN, except that comparisons give 0 and `where` ignores the value that it does not choose.
enum class Primitive {
  add,
  subtract,
  multiply,
  divide,
  negate,
  abs,
  minimum,
  maximum,
  less,  // Comparisons give 1 or 0.
  less_equal,
  equal,
  where,  // where(condition, a, b) is a if the condition is not 0.
  exp,
  log,
  sqrt,
  rsqrt,
  tanh,
  sigmoid,
  erfc,
  multiply_add,  // a * b + c, rounded once or twice.
  unscale,  // x / scale for a quantizer: correctly rounded if the scale is from 2^-60 to 2^100 and x / scale < 2^20.
};

struct PrimitiveInfo {
  Primitive primitive;
  std::string_view name;  // Also that of the device function.
  int arity;
  // What an engine's F32 result may be off by, as a share of the true value: 0 if it is exact, and 2^-24 if it is
  // correctly rounded. Functions that may be off by more may also flush a subnormal result to zero.
  double relative_error;
};

inline constexpr PrimitiveInfo primitives[] = {
    {Primitive::add, "add", 2, 0x1p-24},
    {Primitive::subtract, "subtract", 2, 0x1p-24},
    {Primitive::multiply, "multiply", 2, 0x1p-24},
    {Primitive::divide, "divide", 2, 0x1p-21},
    {Primitive::negate, "negate", 1, 0},
    {Primitive::abs, "abs", 1, 0},
    {Primitive::minimum, "minimum", 2, 0},
    {Primitive::maximum, "maximum", 2, 0},
    {Primitive::less, "less", 2, 0},
    {Primitive::less_equal, "less_equal", 2, 0},
    {Primitive::equal, "equal", 2, 0},
    {Primitive::where, "where", 3, 0},
    {Primitive::exp, "exp", 1, 0x1p-21},
    {Primitive::log, "log", 1, 0x1p-21},
    {Primitive::sqrt, "sqrt", 1, 0x1p-21},
    {Primitive::rsqrt, "rsqrt", 1, 0x1p-21},
    {Primitive::tanh, "tanh", 1, 0x1p-20},
    {Primitive::sigmoid, "sigmoid", 1, 0x1p-17},
    {Primitive::erfc, "erfc", 1, 0x1p-19},
    {Primitive::multiply_add, "multiply_add", 3, 0x1p-24},
    {Primitive::unscale, "unscale", 2, 0x1p-22},
};

constexpr const PrimitiveInfo& info_of(Primitive primitive) { return primitives[static_cast<int>(primitive)]; }

}  // namespace stiletto::epilogue
