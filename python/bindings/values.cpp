#include "values.h"

#include <limits>

#include "numeric/types.h"

namespace stiletto::python {
namespace {

const Imported type_name("stiletto._types", "type_name");
const Imported is_real_number("stiletto._types", "is_real_number");
const Imported is_complex_number("stiletto._types", "is_complex_number");

[[noreturn]] void fail_class(nb::handle value, std::string_view name, std::string_view wanted) {
  fail_type("{} is of class {}; give {}", name, Py_TYPE(value.ptr())->tp_name, wanted);
}

std::int64_t integer_of(nb::handle value, std::string_view name) {
  if (PyIndex_Check(value.ptr()) == 0) fail_class(value, name, "a whole number");
  const Py_ssize_t integer = PyNumber_AsSsize_t(value.ptr(), PyExc_OverflowError);
  if (integer != -1 || PyErr_Occurred() == nullptr) return integer;
  nb::python_error error;
  // Every array claims to be an index, but only one of a single integer is.
  if (error.matches(PyExc_TypeError)) fail_class(value, name, "a whole number");
  if (error.matches(PyExc_OverflowError))
    fail(Status::invalid_argument, "{} does not fit into 64 bits; give a number nearer to 0", name);
  error.restore();
  throw nb::python_error();
}

const Bindings value_bindings([](nb::module_& module) {
  const auto parse = [](nb::handle name) { return parse_data_type(text_of(name, "the type")); };
  module.def("type_name", [=](nb::handle name) { return to_python(parse(name)); });
  module.def("bits_of", [=](nb::handle name) { return bits_of(parse(name)); });
  module.def("numpy_names", [] {
    nb::dict names;
    for (const TypeRow& row : type_rows)
      if (!row.numpy_name.empty()) names[to_python(row.type)] = nb::str(row.numpy_name.data(), row.numpy_name.size());
    return names;
  });
});

}  // namespace

std::string_view text_of(nb::handle value, std::string_view name) {
  if (!PyUnicode_Check(value.ptr())) fail_class(value, name, "a string");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<std::size_t>(size)};
}

bool flag_of(nb::handle value, std::string_view name) {
  if (value.ptr() == Py_True || value.ptr() == Py_False) return value.ptr() == Py_True;
  if (PyNumber_Check(value.ptr()) == 0) fail_class(value, name, "True or False");
  return static_cast<bool>(nb::bool_(value));
}

int count_of(nb::handle value, std::string_view name, int least) {
  const std::int64_t count = integer_of(value, name);
  if (count < least || count > std::numeric_limits<int>::max())
    fail(Status::invalid_argument, "{} is {}; give a number from {} to 2^31 - 1", name, count, least);
  return static_cast<int>(count);
}

std::optional<double> as_number(nb::handle value) {
  PyObject* object = value.ptr();
  if (PyLong_Check(object) == 0 && PyFloat_Check(object) == 0) {
    // Arrays have a length, which is much quicker to ask.
    if (PyMapping_Check(object) != 0 && Py_TYPE(object)->tp_as_mapping->mp_length != nullptr) return std::nullopt;
    if (!nb::cast<bool>(is_real_number.get()(value))) return std::nullopt;
  }
  const double number = PyFloat_AsDouble(object);
  if (number == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail(Status::invalid_argument, "a number is beyond the range of float64; scale it down");
  }
  return number;
}

double number_of(nb::handle value, std::string_view name) {
  const std::optional<double> number = as_number(value);
  if (!number) fail_class(value, name, "a real number");
  return *number;
}

std::complex<double> complex_of(nb::handle value, std::string_view name) {
  if (const std::optional<double> number = as_number(value)) return *number;
  if (!nb::cast<bool>(is_complex_number.get()(value))) fail_class(value, name, "a number");
  const Py_complex number = PyComplex_AsCComplex(value.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return {number.real, number.imag};
}

void fail_choice(std::string_view name, std::string_view text, std::span<const std::string_view> choices) {
  std::string spellings;
  for (const std::string_view choice : choices) spellings += fmt::format(" '{}'", choice);
  fail(Status::invalid_argument, "{} is '{}'; give one of{}", name, text, spellings);
}

Entries::Entries(nb::handle tuple, Py_ssize_t count) : tuple_(tuple) {
  if (!PyTuple_Check(tuple.ptr()) || PyTuple_GET_SIZE(tuple.ptr()) != count)
    fail_type("a tuple of {} entries must be given", count);
}

DataType type_of(nb::handle dtype) {
  // A program asks for the same one again and again. The GIL guards these, and the reference keeps the address taken.
  static nb::handle last_dtype;
  static DataType last_type;
  if (dtype.is(last_dtype)) return last_type;
  const DataType type = parse_data_type(text_of(type_name.get()(dtype), "the type"));
  last_type = type;
  std::exchange(last_dtype, dtype.inc_ref()).dec_ref();
  return type;
}

DataType element_type_of(const Array& array, nb::handle dtype) {
  const DataType type = type_of(dtype);
  if (bits_of(type) != bits_of(array.type))
    fail_type("{} has type {}, which cannot hold {}; convert it", array.label.text(), identifier_of(array.type),
              identifier_of(type));
  return type;
}

Shape shape_of(nb::handle sequence) {
  Shape shape;
  for (const nb::handle length : sequence) shape.push_back(integer_of(length, "a length"));
  return shape;
}

Block block_of(nb::handle block) {
  if (!PyTuple_Check(block.ptr()) || PyTuple_GET_SIZE(block.ptr()) != 2) fail_class(block, "block", "(rows, columns)");
  const auto side = [&](int axis) {
    const nb::handle length = PyTuple_GET_ITEM(block.ptr(), axis);
    return length.is_none() ? Block::whole : integer_of(length, "a side of the block");
  };
  return {side(0), side(1)};
}

nb::str to_python(std::string_view text) { return nb::str(text.data(), text.size()); }

nb::str to_python(DataType type) { return to_python(identifier_of(type)); }

nb::tuple to_python(const Shape& shape) {
  nb::list lengths;
  for (const std::int64_t length : shape) lengths.append(length);
  return nb::tuple(lengths);
}

nb::tuple to_python(const Block& block) {
  const auto side = [](std::int64_t length) { return length == Block::whole ? nb::none() : nb::cast(length); };
  return nb::make_tuple(side(block.rows), side(block.columns));
}

}  // namespace stiletto::python
