#include "stiletto/warm_up.h"

#include "library/warming.h"
#include "module.h"
#include "operations.h"
#include "values.h"

namespace stiletto::python {
namespace {

int warm_up_for(const PlanRequest& planned, nb::handle max_m) {
  const int most_rows = count_of(max_m, "max_m");
  const nb::gil_scoped_release released;
  return warm_up(request_for(planned.problem, planned.options), *planned.example, most_rows);
}

const Bindings warm_up_bindings([](nb::module_& module) {
  module.def("warm_up", warm_up_for, nb::arg(), nb::arg().none());
  module.def("set_strict", [](nb::handle is_strict) { return set_strict(flag_of(is_strict, "enabled")); });
});

}  // namespace
}  // namespace stiletto::python
