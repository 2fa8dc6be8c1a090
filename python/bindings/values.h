// Python's plain values as the library's, and back. `name` is the argument's, for messages.
#pragma once

#include <complex>
#include <optional>
#include <span>
#include <string>

#include "array.h"
#include "module.h"
#include "stiletto/block.h"
#include "stiletto/data_type.h"

namespace stiletto::python {

// Valid for as long as the object is.
std::string_view text_of(nb::handle value, std::string_view name);

bool flag_of(nb::handle value, std::string_view name);
int count_of(nb::handle value, std::string_view name, int least = 0);

// Nothing for what is not a real number. An array is not, because reading it might have to wait for a GPU.
std::optional<double> as_number(nb::handle value);
double number_of(nb::handle value, std::string_view name);
std::complex<double> complex_of(nb::handle value, std::string_view name);

// From a name, or a framework's dtype.
DataType type_of(nb::handle dtype);
// The same, for an array whose framework shows it under another name, as it does TF32.
DataType element_type_of(const Array& array, nb::handle dtype);
Shape shape_of(nb::handle sequence);
Block block_of(nb::handle block);

nb::str to_python(std::string_view text);
nb::str to_python(DataType type);
nb::tuple to_python(const Shape& shape);
nb::tuple to_python(const Block& block);

// The entries of a tuple that the package has put together, one after another.
class Entries {
 public:
  Entries(nb::handle tuple, Py_ssize_t count);

  nb::handle take() { return PyTuple_GET_ITEM(tuple_.ptr(), next_++); }

 private:
  nb::handle tuple_;
  Py_ssize_t next_ = 0;
};

[[noreturn]] void fail_choice(std::string_view name, std::string_view text, std::span<const std::string_view> choices);

// The value that is paired with the text.
template <class Value, std::size_t Count>
Value choice_of(nb::handle value, std::string_view name, const std::pair<std::string_view, Value> (&choices)[Count]) {
  const std::string_view text = text_of(value, name);
  for (const auto& [spelling, choice] : choices)
    if (text == spelling) return choice;
  std::string_view spellings[Count];
  for (std::size_t index = 0; index < Count; ++index) spellings[index] = choices[index].first;
  fail_choice(name, text, spellings);
}

// The same for names in the order of an enumeration.
template <class Value>
Value enumerator_of(nb::handle value, std::string_view name, std::span<const std::string_view> choices) {
  const std::string_view text = text_of(value, name);
  for (std::size_t index = 0; index < choices.size(); ++index)
    if (text == choices[index]) return static_cast<Value>(index);
  fail_choice(name, text, choices);
}

}  // namespace stiletto::python
