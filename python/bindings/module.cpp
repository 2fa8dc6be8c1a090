#include "module.h"

#include <string_view>

#include "runtime/compiler.h"
#include "stiletto/device.h"

namespace stiletto::python {
namespace {

std::vector<void (*)(nb::module_&)>& definitions() {
  static std::vector<void (*)(nb::module_&)> all;
  return all;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // Python has no function of this name, and its traceback shows the one that was called.
    constexpr std::string_view caller = "gemm: ";
    const char* message = error.what() + (std::string_view(error.what()).starts_with(caller) ? caller.size() : 0);
    PyErr_Format(error.status() == Status::invalid_argument ? PyExc_ValueError : PyExc_RuntimeError, "%s", message);
  }
}

}  // namespace

Bindings::Bindings(void (*define)(nb::module_&)) { definitions().push_back(define); }

}  // namespace stiletto::python

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // The caches outlive the interpreter, because other threads may still use them.
  nb::register_exception_translator(stiletto::python::translate);
  module.attr("__version__") = STILETTO_VERSION;
  module.def("gpu_count", stiletto::gpu_count);
  module.def("nvrtc_version", [] { return nb::str(stiletto::nvrtc_version().value_or("").c_str()); });
  for (const auto define : stiletto::python::definitions()) define(module);
}
