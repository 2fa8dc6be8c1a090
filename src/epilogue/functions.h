// What an epilogue can call.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "epilogue/primitives.h"
#include "epilogue/syntax.h"
#include "stiletto/data_type.h"

namespace stiletto::epilogue {

struct Function {
  struct Parameter {
    std::string_view name;
    std::optional<double> default_value = {};
  };

  std::string_view name;
  std::string_view signature;  // As people read it: "leaky_relu(x, negative_slope=0.01)".
  std::vector<Parameter> parameters;
  // A primitive, a cast to a type, or a program whose free names are the parameters.
  std::variant<Primitive, DataType, Program> meaning;
};

const std::vector<Function>& functions();

// Null if there is none of that name.
const Function* find_function(std::string_view name);

}  // namespace stiletto::epilogue
