#include "epilogue/functions.h"
#include "operations.h"
#include "stiletto/printing.h"
#include "values.h"

namespace stiletto::python {
namespace {

nb::dict signatures() {
  nb::dict all;
  for (const epilogue::Function& function : epilogue::functions())
    all[to_python(function.name)] = to_python(function.signature);
  return all;
}

const Bindings epilogue_bindings([](nb::module_& module) {
  module.def("epilogue_functions", signatures);
  module.def("epilogue_graphviz",
             [](const PlanRequest& request) { return to_python(epilogue_graphviz(request.problem)); });
});

}  // namespace
}  // namespace stiletto::python
