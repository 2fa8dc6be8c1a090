#include "module.h"

#include <string>
#include <string_view>

#include "runtime/compiler.h"
#include "stiletto/device.h"

namespace stiletto::python {
namespace {

std::vector<void (*)(nb::module_&)>& definitions() {
  static std::vector<void (*)(nb::module_&)> all;
  return all;
}

// Python has no `gemm`, and its traceback shows what was called instead. The result is `out` there.
std::string in_pythons_terms(std::string_view message) {
  constexpr std::string_view caller = "gemm: ";
  if (const std::size_t end = message.find(": "); message.starts_with("product ") && end != std::string_view::npos)
    return std::string(message.substr(0, end + 2)) + in_pythons_terms(message.substr(end + 2));
  if (!message.starts_with(caller)) return std::string(message);
  message.remove_prefix(caller.size());
  return message.starts_with("d ") ? "out" + std::string(message.substr(1)) : std::string(message);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_Format(error.status() == Status::invalid_argument ? PyExc_ValueError : PyExc_RuntimeError, "%s",
                 in_pythons_terms(error.what()).c_str());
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
