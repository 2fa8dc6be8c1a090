// Python's plain values as the library's, and back. `name` is the argument's, for messages.
#pragma once

#include <optional>
#include <string>

#include "array.h"
#include "module.h"
#include "stiletto/block.h"
#include "stiletto/data_type.h"

namespace stiletto::python {

// Valid for as long as the object is.
std::string_view text_of(nb::handle value, std::string_view name);

bool flag_of(nb::handle value, std::string_view name);
int count_of(nb::handle value, std::string_view name);

// Nothing for what is not a real number. An array is not, because reading it might have to wait for a GPU.
std::optional<double> as_number(nb::handle value);
double number_of(nb::handle value, std::string_view name);

// From a name, or a framework's dtype.
DataType type_of(nb::handle dtype);
Shape shape_of(nb::handle sequence);
Block block_of(nb::handle block);

nb::str to_python(std::string_view text);
nb::str to_python(DataType type);
nb::tuple to_python(const Shape& shape);
nb::tuple to_python(const Block& block);

// The value that is paired with the text.
template <class Value, std::size_t Count>
Value choice_of(nb::handle value, std::string_view name, const std::pair<std::string_view, Value> (&choices)[Count]) {
  const std::string_view text = text_of(value, name);
  for (const auto& [spelling, choice] : choices)
    if (text == spelling) return choice;
  std::string spellings;
  for (const auto& [spelling, choice] : choices) spellings += fmt::format(" '{}'", spelling);
  fail(Status::invalid_argument, "{} is '{}'; give one of{}", name, text, spellings);
}

}  // namespace stiletto::python
