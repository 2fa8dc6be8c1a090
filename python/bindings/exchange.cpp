// Arrays are read in one of two ways. Plain PyTorch tensors go through DLPack's C exchange API, which runs no Python.
// All others, and every tensor that has something unusual about it, go to their adapter in stiletto/_frameworks.
#include "exchange.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "dlpack.h"
#include "tensor/views.h"
#include "values.h"

namespace stiletto::python {
namespace {

const Imported view_of("stiletto._frameworks", "view_of");
const Imported quantized_class("stiletto._quantized", "Quantized");
const Imported planar_class("stiletto._planar", "Planar");
const Imported sparse_class("stiletto._sparse", "Sparse");

// Interned, so that looking one up compares no text.
struct Names {
  nb::handle data, scales, block, zero_points, tensor_scale, order;
} names;

struct {
  const dlpack::ExchangeApi* api = nullptr;
  std::vector<nb::handle> classes;
  nb::handle framework, is_grad_enabled, increment_version;
  nb::handle requires_grad, is_neg;  // The class's descriptors, which saves looking them up for each tensor.
} torch;

bool use_exchange_api(nb::object framework, const nb::tuple& classes, nb::handle capsule, nb::object is_grad_enabled,
                      nb::object increment_version) {
  torch.api = nullptr;
  torch.classes.clear();
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::capsule_name) == 0) return false;
  const auto* api = static_cast<const dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), dlpack::capsule_name));
  while (api != nullptr && api->major != dlpack::major_version) api = api->older;
  if (api == nullptr || api->describe == nullptr) return false;
  torch = {api, {}, framework.release(), is_grad_enabled.release(), increment_version.release()};
  torch.requires_grad = nb::getattr(classes[0], "requires_grad").release();
  torch.is_neg = nb::getattr(classes[0], "is_neg").release();
  for (const nb::handle each : classes) torch.classes.push_back(each.inc_ref());
  return true;
}

// The types whose tensors need no more care than `try_exchange_api` takes.
std::optional<DataType> plain_type_of(const dlpack::Tensor& tensor) {
  using enum dlpack::TypeCode;
  struct Row {
    dlpack::TypeCode code;
    int bits;
    DataType type;
  };
  static constexpr Row rows[] = {
      {bfloat, 16, DataType::bf16},        {ieee_float, 32, DataType::f32},   {e4m3, 8, DataType::e4m3},
      {ieee_float, 16, DataType::f16},     {e5m2, 8, DataType::e5m2},         {ue8m0, 8, DataType::ue8m0},
      {unsigned_integer, 8, DataType::u8}, {signed_integer, 8, DataType::s8}, {signed_integer, 32, DataType::s32},
      {signed_integer, 64, DataType::s64}, {ieee_float, 64, DataType::f64},   {unsigned_integer, 32, DataType::u32},
  };
  for (const auto& [code, bits, type] : rows)
    if (tensor.type_code == code && tensor.bits == bits && tensor.lanes == 1) return type;
  return std::nullopt;
}

bool is_true(const nb::object& flag) { return flag.ptr() == Py_True; }

// Of what a function of Python's C interface returned.
bool gave_true(PyObject* answer) {
  if (answer == nullptr) throw nb::python_error();
  return is_true(nb::steal(answer));
}

bool needs_gradient(nb::handle tensor) {
  PyObject* getter = torch.requires_grad.ptr();
  return gave_true(Py_TYPE(getter)->tp_descr_get(getter, tensor.ptr(), nullptr)) &&
         gave_true(PyObject_CallNoArgs(torch.is_grad_enabled.ptr()));
}

bool is_negated(nb::handle tensor) { return gave_true(PyObject_CallOneArg(torch.is_neg.ptr(), tensor.ptr())); }

int index_of(Device device) { return device.is_cuda() ? device.index : -1; }

const Bindings exchange_bindings([](nb::module_& module) {
  const auto intern = [](const char* name) { return nb::handle(PyUnicode_InternFromString(name)); };
  names = {intern("data"),        intern("scales"),       intern("block"),
           intern("zero_points"), intern("tensor_scale"), intern("order")};
  module.def("use_exchange_api", use_exchange_api, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
});

}  // namespace

bool Exchange::try_exchange_api(nb::handle object, Access access, Array& array) {
  if (std::ranges::none_of(torch.classes, [&](nb::handle each) { return object.type().is(each); })) return false;
  if (access != Access::fill && (needs_gradient(object) || is_negated(object))) return false;
  dlpack::Tensor tensor;
  if (torch.api->describe(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  const std::optional<DataType> type = plain_type_of(tensor);
  const bool is_cuda = tensor.device_kind == dlpack::DeviceKind::cuda;
  if (!type || (!is_cuda && tensor.device_kind != dlpack::DeviceKind::cpu)) return false;
  if (tensor.rank > 0 && tensor.strides == nullptr) return false;

  array.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  if ((reinterpret_cast<std::uintptr_t>(array.data) & (tensor.bits / 8U - 1)) != 0) return false;
  array.type = *type;
  array.device = is_cuda ? Device::cuda(tensor.device_index) : Device::host();
  array.axes.resize(tensor.rank);
  for (int axis = 0; axis < tensor.rank; ++axis) array.axes[axis] = {tensor.shape[axis], tensor.strides[axis]};
  meet(torch.framework, array);
  if (access == Access::write) after_writing_.emplace_back(torch.increment_version, object);
  return true;
}

void Exchange::ask_adapter(nb::handle object, Access access, Array& array) {
  const std::string label = access == Access::fill ? "" : array.label.text();
  const nb::object answer = view_of.get()(object, to_python(label), access == Access::write || access == Access::fill);
  const nb::object framework = answer[0], view = answer[1];
  const auto field = [&](int index) { return nb::handle(PyTuple_GET_ITEM(view.ptr(), index)); };
  array.is_conjugated = field(7).ptr() == Py_True;
  if (array.is_conjugated && access != Access::multiply) {
    ask_adapter(object.attr("resolve_conj")(), access, array);
    return;
  }
  array.data = PyLong_AsVoidPtr(field(0).ptr());
  array.type = parse_data_type(text_of(field(1), "the type"));
  const Shape shape = shape_of(field(2)), strides = shape_of(field(3));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) array.axes.push_back({shape[axis], strides.at(axis)});
  const int device = nb::cast<int>(field(4));
  array.device = device < 0 ? Device::host() : Device::cuda(device);
  meet(framework, array);
  computes_ = is_true(framework.attr("computes"));
  waits_ = is_true(framework.attr("waits"));
  owners_.push_back(view);
  if (!field(6).is_none()) after_writing_.emplace_back(field(6), nb::handle());
}

void Exchange::meet(nb::handle framework, const Array& array) {
  if (!framework_.is_valid()) {
    framework_ = framework;
    device_ = array.device;
    first_label_ = array.label;
  }
  const auto name_of = [](nb::handle each) { return std::string(text_of(each.attr("name"), "the name")); };
  if (!framework.is(framework_))
    fail_type("{} belongs to {}, but {} to {}; pass arrays of one framework, through its from_dlpack if need be",
              array.label.text(), name_of(framework), first_label_.text(), name_of(framework_));
  if (array.device != device_)
    fail(Status::invalid_argument, "{} is on {}, but {} is on {}; move one of them", array.label.text(),
         stiletto::to_string(array.device), first_label_.text(), stiletto::to_string(device_));
}

void Exchange::read_array(nb::handle object, const Label& label, Access access, Array& result) {
  result.label = label;
  result.is_overwritten = access == Access::write;
  // Another thread may take the array out of its dictionary or its Quantized while this one works.
  if (owners_.empty()) owners_.reserve(8);
  owners_.push_back(nb::borrow(object));
  if (!try_exchange_api(object, access, result)) ask_adapter(object, access, result);
}

void Exchange::read_array_or_planar(nb::handle object, const Label& label, Access access, Array& result) {
  if (!object.type().is(planar_class.get())) {
    read_array(object, label, access, result);
    return;
  }
  read_array(object.attr("real"), label, access, result);
  const Array imaginary = array(object.attr("imag"), label, access);
  bool is_alike = result.type == imaginary.type && result.shape() == imaginary.shape();
  for (int axis = -result.rank(); axis < 0; ++axis) is_alike = is_alike && result.axis(axis) == imaginary.axis(axis);
  if (!is_alike)
    fail(Status::invalid_argument, "{} is a Planar whose parts differ in type, shape or strides; lay them out alike",
         label.text());
  result.type = type_of(object.attr("dtype"));
  result.is_planar = true;
  result.imaginary = imaginary.data;
}

void Exchange::read_unscaled(nb::handle object, const Label& label, Access access, ArrayOperand& result) {
  if (!object.type().is(sparse_class.get())) {
    read_array_or_planar(object, label, access, result.data);
    return;
  }
  if (access != Access::multiply) fail_type("{} is a Sparse, which only a product takes; decompress it", label.text());
  read_array(object.attr("values"), label, Access::read, result.data);
  if (result.data.rank() < 2) fail(Status::invalid_argument, "{} is a Sparse whose values are no matrix", label.text());
  result.data.type = element_type_of(result.data, object.attr("dtype"));
  result.positions = array(object.attr("positions"), {label.first, label.second, ".positions"}, Access::read);
  result.sparse_axis = flag_of(object.attr("is_transposed"), "is_transposed") ? -2 : -1;
  result.sparse_length = count_of(object.attr("length"), "length");
}

void Exchange::read_operand(nb::handle object, const Label& label, Access access, ArrayOperand& result,
                            QuantizeOptions::Given given) {
  if (!is_quantized(object)) {
    read_unscaled(object, label, access, result);
    return;
  }
  read_unscaled(nb::getattr(object, names.data), {label.first, label.second, ".data"}, access, result);
  result.block = block_of(nb::getattr(object, names.block));
  const auto read = [&](nb::handle name, std::string_view suffix, bool is_given, std::optional<Array>& part) {
    const nb::object value = nb::getattr(object, name);
    if (value.is_none() && !name.is(names.scales)) return;
    const Access own = is_given || access == Access::multiply ? Access::read : access;
    read_array(value, {label.first, label.second, suffix}, own, part.emplace());
  };
  const bool are_scales_given = given == QuantizeOptions::Given::all_but_codes;
  read(names.scales, ".scales", are_scales_given, result.scales);
  read(names.zero_points, ".zero_points", are_scales_given, result.zero_points);
  read(names.tensor_scale, ".tensor_scale", given != QuantizeOptions::Given::nothing, result.tensor_scale);
  read(names.order, ".order", true, result.order);
}

Array Exchange::array(nb::handle object, const Label& label, Access access) {
  Array result;
  read_array(object, label, access, result);
  return result;
}

Array Exchange::array_or_planar(nb::handle object, const Label& label, Access access) {
  Array result;
  read_array_or_planar(object, label, access, result);
  return result;
}

ArrayOperand Exchange::operand(nb::handle object, const Label& label, Access access, QuantizeOptions::Given given) {
  ArrayOperand result;
  read_operand(object, label, access, result, given);
  return result;
}

void Exchange::adopt(Exchange& other) {
  meet(other.framework_, {.device = other.device_, .label = {"another product"}});
  std::ranges::move(std::exchange(other.owners_, {}), std::back_inserter(owners_));
  std::ranges::copy(std::exchange(other.after_writing_, {}), std::back_inserter(after_writing_));
}

nb::object Exchange::allocator(DataType type, const Shape& shape, const std::optional<Shape>& strides) const {
  const nb::object wished = strides ? nb::object(to_python(*strides)) : nb::none();
  return framework_.attr("allocator")(to_python(type), to_python(shape), wished, index_of(device_));
}

nb::object Exchange::zeros_allocator(DataType type, const Shape& shape) const {
  return framework_.attr("zeros_allocator")(to_python(type), to_python(shape), index_of(device_));
}

nb::object Exchange::workspace_allocator(std::size_t bytes) const {
  return framework_.attr("workspace_allocator")(bytes, index_of(device_));
}

Stream Exchange::current_stream() const {
  if (!device_.is_cuda()) return nullptr;
  void* stream = nullptr;
  if (torch.api == nullptr || !framework_.is(torch.framework)) {
    stream = PyLong_AsVoidPtr(framework_.attr("stream")(device_.index).ptr());
  } else if (torch.api->current_stream(dlpack::DeviceKind::cuda, device_.index, &stream) != 0) {
    throw nb::python_error();
  }
  return static_cast<Stream>(stream);
}

bool is_quantized(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(quantized_class.get().ptr())) != 0;
}

nb::object make_planar(nb::handle real, nb::handle imaginary) { return planar_class.get()(real, imaginary); }

nb::object make_quantized(nb::handle data, nb::handle scales, nb::handle block) {
  nb::object result = nb::steal(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(quantized_class.get().ptr()), 0));
  if (!result.is_valid()) throw nb::python_error();
  nb::setattr(result, names.data, data);
  nb::setattr(result, names.scales, scales);
  nb::setattr(result, names.block, block);
  for (const nb::handle absent : {names.zero_points, names.tensor_scale, names.order})
    nb::setattr(result, absent, nb::none());
  return result;
}

}  // namespace stiletto::python
