#include "call.h"

#include <algorithm>

#include "problem/names.h"
#include "values.h"

namespace stiletto::python {
namespace {

// Booleans are read as bytes, whose products are those of AND. For XOR they must be the bits that they are.
void read_booleans_as_bits(Array& array, nb::handle object) {
  if (array.type != DataType::u8 || !nb::hasattr(object, "dtype") || type_of(object.attr("dtype")) != DataType::b1)
    return;
  array.type = DataType::b1;
  for (Axis& axis : array.axes) axis.stride *= 8;
}

}  // namespace

Call::Call(const nb::tuple& arguments) {
  constexpr int count = 26;
  auto take = [entries = Entries(arguments, count)]() mutable { return entries.take(); };
  has_product = flag_of(take(), "has_product");
  const nb::handle left = take(), right = take(), window = PyTuple_GET_ITEM(arguments.ptr(), count - 1);
  if (!window.is_none()) {
    const TensorNames names = CallConvolution::names(window);
    exchange.read_operand(left, {names.a}, Access::multiply, a);
    exchange.read_operand(right, {names.b}, Access::multiply, b);
    const Convolution& geometry = convolution.emplace(window, a, b).geometry;
    stated.conv_kind = geometry.kind;
    stated.window = geometry.window;
  } else if (has_product) {
    exchange.read_operand(left, {"a"}, Access::multiply, a);
    exchange.read_operand(right, {"b"}, Access::multiply, b);
  }
  if (const nb::handle text = take(); !text.is_none()) epilogue = text_of(text, "epilogue");
  read_inputs(take());
  read_destinations(take());
  if (const nb::handle dtype = take(); !dtype.is_none()) out_type = type_of(dtype);
  const nb::handle addend = take();
  alpha = complex_of(take(), "alpha");
  beta = complex_of(take(), "beta");
  if (beta != 0.0 && !addend.is_none()) c = exchange.array_or_planar(addend, {"c"}, Access::read);
  stated.math = enumerator_of<Math>(take(), "math", math_names);
  if (stated.math == Math::xor_count) {
    read_booleans_as_bits(a.data, left);
    read_booleans_as_bits(b.data, right);
  }
  a.form.conjugated = flag_of(take(), "conjugate_a") != a.data.is_conjugated;
  b.form.conjugated = flag_of(take(), "conjugate_b") != b.data.is_conjugated;
  stated.fast_accumulation = flag_of(take(), "fast_accumulation");
  stated.batch_invariant = flag_of(take(), "batch_invariant");
  options.backend = enumerator_of<Backend>(take(), "backend", backend_names);
  options.sm_limit = count_of(take(), "sm_limit");
  options.pdl = flag_of(take(), "pdl");
  options.constant_weights = flag_of(take(), "constant_weights");
  options.split_k = enumerator_of<SplitK>(take(), "split_k", split_k_names);
  options.split_k_slices = count_of(take(), "split_k_slices");
  options.tuned = flag_of(take(), "tuned");
  options.any_m = flag_of(take(), "any_m");
  if (const nb::handle given = take(); !given.is_none()) {
    groups.emplace(exchange, given, b.data);
    stated.grouping = groups->kind;
    stated.group_multiple = groups->multiple;
    stated.expected_rows = groups->expected_rows;
  }
  if (const nb::handle given = take(); !given.is_none()) read_forms(given);
  if (!exchange.framework().is_valid())
    fail_type("apply: inputs holds no array, so there is neither a shape nor a device; pass one");
  options.gpu = exchange.device().index;
}

void Call::read_inputs(nb::handle mapping) {
  if (mapping.is_none()) return;
  if (!PyDict_Check(mapping.ptr()) && !nb::hasattr(mapping, "keys"))
    fail_type("inputs is of class {}; give a dictionary of arrays and numbers", Py_TYPE(mapping.ptr())->tp_name);
  const auto dictionary = PyDict_Check(mapping.ptr()) ? nb::borrow<nb::dict>(mapping)
                                                      : nb::borrow<nb::dict>(nb::handle(&PyDict_Type)(mapping));
  inputs.reserve(dictionary.size());
  for (const auto [key, value] : dictionary) {
    if (value.is_none()) continue;
    Input& input = inputs.emplace_back(Input{nb::borrow(key), text_of(key, "the name of an input"), 0.0});
    if (const std::optional<double> number = as_number(value)) {
      input.value = *number;
    } else {
      input.value = exchange.array(value, {"the input '", input.name, "'"}, Access::read);
    }
  }
}

void Call::read_destinations(nb::handle out) {
  if (out.is_none()) return;
  const auto read = [&](nb::handle object, std::string_view name) {
    Destination& destination = destinations.emplace_back();
    if (object.is_none()) return;
    destination.object = object;
    exchange.read_operand(object, {name}, Access::write, destination.arrays);
  };
  if (!PyTuple_Check(out.ptr())) {
    read(out, "out");
    return;
  }
  if (nb::len(out) == 0) fail(Status::invalid_argument, "out is empty; give it an entry for each output, or pass None");
  for (const nb::handle object : out) read(object, "an entry of out");
  for (const Destination& destination : std::span(destinations).subspan(1))
    if (destination.arrays.data.is_planar)
      fail_type("out has a Planar after its first entry; pass a complex array there");
}

void Call::read_forms(nb::handle forms) {
  Entries entries(forms, 5);
  const auto triangle = enumerator_of<Triangle>(entries.take(), "triangle", triangle_names);
  for (Form* form : {&a.form, &b.form, &stated.d_form}) {
    form->structure = enumerator_of<Structure>(entries.take(), "structure", structure_names);
    if (form->structure != Structure::general) form->triangle = triangle;
  }
  stated.adds_transpose = flag_of(entries.take(), "adds_transpose");
}

std::vector<Array*> Call::arrays() {
  std::vector<Array*> all;
  const auto add = [&](Array& array) { all.push_back(&array); };
  if (has_product) {
    a.for_each_array(add);
    b.for_each_array(add);
  }
  if (c) add(*c);
  for (Input& input : inputs)
    if (auto* array = std::get_if<Array>(&input.value)) add(*array);
  std::ranges::for_each(outputs, add);
  return all;
}

Batches Call::batches() {
  if (batch.empty()) return {batch, {}};
  const std::vector<Array*> all = arrays();
  const Batches result(batch, all);
  for (const Array& output : outputs)
    if (output.is_overwritten && exchange.computes())
      result.check_apart(output, all, c && &output == outputs.data() ? &*c : nullptr);
  return result;
}

GemmArguments Call::arguments(const Batches& batches, std::int64_t launch) const {
  GemmArguments result{.a = batches.view(a, launch), .b = batches.view(b, launch), .alpha = alpha, .beta = beta};
  if (c) {
    result.c = batches.view(*c, launch);
    result.c_pieces = batches.pieces(*c, launch);
  }
  if (groups) {
    result.groups = batches.view(groups->table, launch);
    if (groups->gather) result.gather = batches.view(*groups->gather, launch);
    if (groups->scatter) result.scatter = batches.view(*groups->scatter, launch);
  }
  for (const Input& input : inputs) {
    if (const auto* array = std::get_if<Array>(&input.value)) {
      result.inputs.emplace(input.name, batches.view(*array, launch));
    } else {
      result.inputs.emplace(input.name, std::get<double>(input.value));
    }
  }
  if (!outputs.empty()) {
    result.d = batches.view(outputs.front(), launch);
    result.d_pieces = batches.pieces(outputs.front(), launch);
  }
  for (std::size_t index = 1; index < outputs.size(); ++index)
    result.extra_outputs.push_back(batches.view(outputs[index], launch));
  return result;
}

std::vector<stiletto::Bindings::Input> Call::contents(std::span<const Slot> slots) const {
  std::vector<stiletto::Bindings::Input> result(slots.size());
  for (std::size_t position = 0; position < slots.size(); ++position) {
    auto& [data, value] = result[position];
    switch (const Slot& slot = slots[position]; slot.role) {
      case Slot::Role::output: data = outputs[position].data; break;
      case Slot::Role::a: data = a.data.data; break;
      case Slot::Role::b: data = b.data.data; break;
      case Slot::Role::a_scales: data = a.scales->data; break;
      case Slot::Role::b_scales: data = b.scales->data; break;
      case Slot::Role::a_zero_points: data = a.zero_points->data; break;
      case Slot::Role::b_zero_points: data = b.zero_points->data; break;
      case Slot::Role::a_tensor_scale: data = a.tensor_scale->data; break;
      case Slot::Role::b_tensor_scale: data = b.tensor_scale->data; break;
      case Slot::Role::a_order: data = a.order->data; break;
      case Slot::Role::b_order: data = b.order->data; break;
      case Slot::Role::a_positions: data = a.positions->data; break;
      case Slot::Role::b_positions: data = b.positions->data; break;
      case Slot::Role::groups: data = groups->table.data; break;
      case Slot::Role::gather: data = groups->gather->data; break;
      case Slot::Role::scatter: data = groups->scatter->data; break;
      case Slot::Role::alpha: value = alpha.real(); break;
      case Slot::Role::beta: value = beta.real(); break;
      case Slot::Role::imaginary_alpha: value = alpha.imag(); break;
      case Slot::Role::imaginary_beta: value = beta.imag(); break;
      case Slot::Role::c: data = c->data; break;
      case Slot::Role::input:
        const auto& given = std::ranges::find(inputs, slot.input_name, &Input::name)->value;
        if (const auto* array = std::get_if<Array>(&given)) {
          data = array->data;
        } else {
          value = std::get<double>(given);
        }
    }
  }
  return result;
}

}  // namespace stiletto::python
