#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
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

nb::tuple to_tuple(const Extents& extents) { return to_python(Shape(extents.begin(), extents.end())); }

// Its bytes, type, shape and strides. Booleans get a byte each, as in the frameworks.
nb::object part_of(std::optional<TensorView> view, std::shared_ptr<const void> owner) {
  if (!view) return nb::none();
  const DataType type = view->type;
  if (type == DataType::b1) {
    const auto booleans = std::make_shared<const Tensor>(files::converted(*view, DataType::u8));
    view = booleans->view();
    owner = booleans;
  }
  return nb::make_tuple(Bytes{view->data, byte_span(*view).size(), std::move(owner)}, to_python(type),
                        to_tuple(view->shape), to_tuple(view->strides));
}

using Interval = std::pair<std::int64_t, std::optional<std::int64_t>>;

nb::tuple read(const Checkpoint& checkpoint, const std::vector<std::string>& names, bool stacks, const Interval& rows,
               const Interval& columns, const Interval& entries) {
  const Shard shard = {{rows.first, rows.second}, {columns.first, columns.second}, {entries.first, entries.second}};
  const CheckpointTensor tensor = [&] {
    const nb::gil_scoped_release released;
    return stacks ? checkpoint.stack(names, {}, shard) : checkpoint.read(names.at(0), {}, shard);
  }();
  const auto part = [&](const std::optional<TensorView>& view) { return part_of(view, tensor.owner); };
  return nb::make_tuple(to_python(tensor.block), part(tensor.data), part(tensor.scales), part(tensor.zero_points),
                        part(tensor.tensor_scale), part(tensor.order));
}

Checkpoint open(const nb::bytes& path) {
  const std::string_view text(path.c_str(), path.size());
  const nb::gil_scoped_release released;
  return Checkpoint(text);
}

const Bindings checkpoint_bindings([](nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {}};
  const nb::class_<Bytes> bytes(module, "Bytes", nb::type_slots(slots));
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def("names", &Checkpoint::names)
      .def("config", &Checkpoint::config)
      .def("shape_of", [](const Checkpoint& self, const std::string& name) { return to_tuple(self.shape_of(name)); })
      .def("read", read);
  module.def("open_checkpoint", open);
});

}  // namespace
}  // namespace stiletto::python
