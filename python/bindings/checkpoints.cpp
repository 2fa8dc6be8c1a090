#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "files/elements.h"
#include "module.h"
#include "stiletto/checkpoint.h"
#include "tensor/views.h"
#include "values.h"

namespace stiletto::python {
namespace {

// Memory that NumPy and PyTorch take as a buffer, without a copy.
struct Bytes {
  void* data;
  std::size_t size;
  std::shared_ptr<const void> owner;
};

int get_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  const Bytes& bytes = *nb::inst_ptr<Bytes>(self);
  return PyBuffer_FillInfo(buffer, self, bytes.data, static_cast<Py_ssize_t>(bytes.size), /*readonly=*/0, flags);
}

// Its bytes, type and shape. Booleans get a byte each, as in the frameworks.
nb::object part_of(const std::optional<TensorView>& view, const std::shared_ptr<const void>& owner) {
  if (!view) return nb::none();
  Bytes bytes{view->data, byte_span(*view).size(), owner};
  if (view->type == DataType::b1) {
    const auto booleans = std::make_shared<const Tensor>(files::converted(*view, DataType::u8));
    bytes = {booleans->view().data, byte_span(*booleans).size(), booleans};
  }
  return nb::make_tuple(std::move(bytes), to_python(view->type),
                        to_python(Shape(view->shape.begin(), view->shape.end())));
}

nb::tuple read(const Checkpoint& checkpoint, const std::string& name) {
  const CheckpointTensor tensor = [&] {
    const nb::gil_scoped_release released;
    return checkpoint.read(name);
  }();
  return nb::make_tuple(to_python(tensor.block), part_of(tensor.data, tensor.owner),
                        part_of(tensor.scales, tensor.owner), part_of(tensor.zero_points, tensor.owner),
                        part_of(tensor.tensor_scale, tensor.owner));
}

Checkpoint open(const nb::bytes& path) {
  const std::string_view text(path.c_str(), path.size());
  const nb::gil_scoped_release released;
  return Checkpoint(text);
}

const Bindings bindings([](nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {}};
  const nb::class_<Bytes> bytes(module, "Bytes", nb::type_slots(slots));
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def("names", &Checkpoint::names)
      .def("config", &Checkpoint::config)
      .def("read", read);
  module.def("open_checkpoint", open);
});

}  // namespace
}  // namespace stiletto::python
