#pragma once

#include <string_view>

#include "epilogue/primitives.h"

namespace stiletto::epilogue {

// How tightly an expression holds together, from the loosest.
enum class Binding { comparison, sum, product, sign, atom };

struct Operator {
  std::string_view symbol;
  Primitive primitive;
  Binding binding;
  bool swapped = false;
};

inline constexpr Operator operators[] = {
    {"+", Primitive::add, Binding::sum},
    {"-", Primitive::subtract, Binding::sum},
    {"*", Primitive::multiply, Binding::product},
    {"/", Primitive::divide, Binding::product},
    {"<", Primitive::less, Binding::comparison},
    {"<=", Primitive::less_equal, Binding::comparison},
    {"==", Primitive::equal, Binding::comparison},
    {">", Primitive::less, Binding::comparison, true},
    {">=", Primitive::less_equal, Binding::comparison, true},
};

}  // namespace stiletto::epilogue
