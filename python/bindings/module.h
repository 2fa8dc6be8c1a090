// What the files of the module stiletto._core share.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/fail.h"

namespace nb = nanobind;

namespace stiletto::python {

// A file adds to the module by defining one of these at namespace scope, and declares what it adds in _core.pyi.
struct Bindings {
  explicit Bindings(void (*define)(nb::module_& module));
};

// An Error reaches Python as ValueError if its status is invalid_argument, and as RuntimeError otherwise.
template <class... Values>
[[noreturn]] void fail_type(fmt::format_string<Values...> message, Values&&... values) {
  throw nb::type_error(fmt::format(message, std::forward<Values>(values)...).c_str());
}

// An attribute of one of the package's modules, which may import this one. It is looked up on first use, and kept.
class Imported {
 public:
  constexpr Imported(const char* module, const char* name) : module_(module), name_(name) {}

  nb::handle get() const {
    if (value_ == nullptr) value_ = nb::getattr(nb::module_::import_(module_), name_).release().ptr();
    return value_;
  }

 private:
  const char *module_, *name_;
  mutable PyObject* value_ = nullptr;
};

}  // namespace stiletto::python
