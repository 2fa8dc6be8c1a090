// What an epilogue can call.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "epilogue/diagnostic.h"
#include "epilogue/primitives.h"
#include "epilogue/reductions.h"
#include "epilogue/syntax.h"
#include "epilogue/value.h"
#include "stiletto/data_type.h"

namespace stiletto::epilogue {

class Call;

// A function that changes shapes or takes options, and so is written in C++: see forms.h.
using Form = Values (*)(const Call&);

struct Function {
  struct Parameter {
    std::string_view name;
    std::optional<Expression> default_value = {};
    bool takes_the_rest = false;  // Python's *name. It comes last, and takes at least one argument.
  };

  std::string_view name;
  std::string_view signature;  // As Python writes it: "leaky_relu(x, negative_slope=0.01)", "split(x, *widths)".
  std::vector<Parameter> parameters;
  // A primitive, a cast to a type, a program whose free names are the parameters, a reduction, or a special form.
  std::variant<Primitive, DataType, Program, Reduction, Form> meaning;
  std::optional<Program> definition_in_f64 = {};  // Where the usual one is only good enough for F32.
};

// All of them, with a cast for each type and a function for each reduction.
const std::vector<Function>& functions();

// Null if there is none of that name.
const Function* find_function(std::string_view name);

// The end of a message about a name that is no function's: the one that was meant, or else all of them.
std::string advice_on_function(std::string_view name);

// An expression for each parameter: from the arguments by position, then those by name, then the defaults. A last
// parameter that takes the rest has as many as there are.
std::vector<const Expression*> bind_arguments(const Source& source, const Expression& call, const Function& function);

}  // namespace stiletto::epilogue
