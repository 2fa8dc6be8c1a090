#include "call.h"

#include <algorithm>
#include <cstring>

#include "problem/names.h"
#include "values.h"

namespace stiletto::python {
namespace {

class Key {
 public:
  explicit Key(fmt::memory_buffer& bytes) : bytes_(bytes) {}

  template <class... Numbers>
  void add_numbers(Numbers... numbers) {
    const std::int64_t words[] = {static_cast<std::int64_t>(numbers)...};
    append(words, sizeof(words));
  }

  // Each fits a byte. The shorter a key is, the sooner it is hashed.
  template <class... Numbers>
  void add_small_numbers(Numbers... numbers) {
    const char bytes[] = {static_cast<char>(numbers)...};
    append(bytes, sizeof(bytes));
  }

  void add(std::string_view text) {
    add_numbers(text.size());
    if (!text.empty()) append(text.data(), text.size());
  }

  // The alignment decides the plan, and with it the workspace.
  void add(const Array& array) {
    add_small_numbers(array.type, reinterpret_cast<std::uintptr_t>(array.data) % 16, array.rank(),
                      array.is_planar ? reinterpret_cast<std::uintptr_t>(array.imaginary) % 16 : 16);
    for (const auto [length, stride] : array.axes) add_numbers(length, stride);
  }

  void add(const std::optional<Array>& array) {
    add_small_numbers(array.has_value());
    if (array) add(*array);
  }

  void add(const ArrayOperand& operand) {
    add(operand.data);
    add_small_numbers(operand.form.structure, operand.form.triangle, operand.form.conjugated, operand.sparse_axis,
                      operand.scales.has_value());
    if (operand.positions) {
      add(*operand.positions);
      add_numbers(operand.sparse_length);
    }
    if (!operand.scales) return;
    add(*operand.scales);
    add_numbers(operand.block.rows, operand.block.columns);
    add(operand.zero_points);
    add(operand.tensor_scale);
    add(operand.order);
  }

  void add(const CallGroups& groups) {
    add_numbers(groups.kind, groups.multiple, groups.expected_rows, groups.scatter_rows.value_or(-1));
    add(groups.table);
    add(groups.gather);
    add(groups.scatter);
  }

  void add(const CallConvolution& convolution) {
    const auto& [kind, x, w, window] = convolution.geometry;
    add_numbers(kind, window.groups, window.flips_filter, window.path, convolution.has_channels_last, x.rank());
    for (const Extents* numbers : {&x, &w, &window.stride, &window.padding, &window.padding_after, &window.dilation})
      append(numbers->begin(), numbers->rank() * sizeof(std::int64_t));
  }

 private:
  void append(const void* data, std::size_t size) {
    bytes_.resize(bytes_.size() + size);
    std::memcpy(bytes_.end() - size, data, size);
  }

  fmt::memory_buffer& bytes_;
};

// Repeats an axis of length 1.
void broadcast(Axis& axis, std::int64_t length) {
  if (axis.length == 1 && length != 1) axis = {length, 0};
}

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

void Call::write_key(fmt::memory_buffer& bytes) const {
  Key key(bytes);
  key.add_numbers(reinterpret_cast<std::uintptr_t>(exchange.framework().ptr()), options.gpu, options.sm_limit,
                  options.split_k_slices, inputs.size());
  key.add_small_numbers(exchange.device().kind, has_product, out_type ? static_cast<int>(*out_type) : -1,
                        stated.fast_accumulation, stated.batch_invariant, options.backend, options.pdl,
                        options.constant_weights, options.split_k, options.tuned, options.any_m);
  // The plan leaves out the work that such numbers make needless.
  key.add_small_numbers(beta == 0.0, alpha == 1.0, alpha.imag() == 0, beta.imag() == 0, stated.math,
                        stated.d_form.structure, stated.d_form.triangle, stated.adds_transpose, groups.has_value(),
                        convolution.has_value());
  if (groups) key.add(*groups);
  if (convolution) key.add(*convolution);
  key.add(epilogue);
  key.add(a);
  key.add(b);
  key.add(c);
  for (const Input& input : inputs) {
    key.add(input.name);
    key.add_small_numbers(input.value.index());
    if (const auto* array = std::get_if<Array>(&input.value)) key.add(*array);
  }
  for (const auto& [object, arrays] : destinations) {
    key.add_small_numbers(object.is_valid());
    key.add(arrays);
  }
}

void Call::align(std::span<const Use> uses) {
  const auto for_each_input = [&](const auto& visit) {
    for (std::size_t index = 0; index < inputs.size(); ++index)
      if (auto* array = std::get_if<Array>(&inputs[index].value)) visit(*array, uses[index]);
  };
  // An index has one value for each row.
  for_each_input([](Array& array, Use use) {
    if (use == Use::index && (array.rank() == 1 || array.axis(-1).length != 1)) array.insert_axis(-1);
  });
  if (convolution) {
    for_each_input([&](Array& array, Use /*use*/) { convolution->align(array); });
    if (c) convolution->expand(*c);
    return;
  }
  if (!has_product) {
    int rank = 0;
    for_each_input([&](Array& array, Use use) {
      widen_batch(batch, array);
      rank = std::max(rank, use == Use::table ? std::min(array.rank(), 1) : array.rank());
    });
    lacks_rows = rank < 2;
    lacks_columns = rank < 1;
    return;
  }

  for (const Array* operand : {&a.data, &b.data})
    if (operand->rank() == 0)
      fail(Status::invalid_argument, "{} has no axes; pass a vector, a matrix or a batch", operand->label.text());
  lacks_rows = a.data.rank() == 1;
  lacks_columns = b.data.rank() == 1;
  if (a.sparse_axis == -2 || b.sparse_axis == -1)
    fail(Status::invalid_argument,
         "{} is not compressed along the axis that is summed; pass a Sparse as a, or its .T as b",
         a.sparse_axis == -2 ? "a" : "b");
  if (a.length(-1) != b.length(lacks_columns ? -1 : -2))
    fail(Status::invalid_argument,
         "a has shape {} and b has shape {}, but a needs as many columns as b has rows; for a weight of shape (n, k) "
         "pass its .T",
         to_string(a.shape()), to_string(b.shape()));
  if (groups) {
    batch = {groups->count(a.data, b.data)};
  } else {
    if (lacks_rows) a.data.insert_axis(-2);
    if (lacks_columns) b.data.insert_axis(-1);
    widen_batch(batch, a.data);
    widen_batch(batch, b.data);
  }

  const auto align_with_product = [&](Array& array, Use use) {
    if (use == Use::value && lacks_columns && array.rank() > 0) array.insert_axis(-1);
    if (use == Use::value && lacks_rows && array.rank() > 1) array.insert_axis(-2);
    check_batch(batch, array);
  };
  for_each_input(align_with_product);
  for (ArrayOperand* operand : {&a, &b}) operand->for_each_array([&](const Array& part) { check_batch(batch, part); });
  if (!c) return;
  align_with_product(*c, Use::value);
  while (c->rank() < 2) c->insert_axis(-2);
  broadcast(c->axes.end()[-2], (groups && groups->gather ? groups->gather->axis(-1) : a.data.axis(-2)).length);
  broadcast(c->axes.back(), b.data.axis(-1).length);
}

Shape Call::batch_and_rows() const {
  Shape whole = batch;
  whole.insert(whole.end(), {a.data.axis(-2).length, 1});
  return whole;
}

bool Call::can_fold_batch_into_rows() {
  const auto is_shared = [](const Array& array) {
    return array.rank() <= 2 ||
           std::all_of(array.axes.begin(), array.axes.end() - 2, [](const Axis& axis) { return axis.length == 1; });
  };
  if (convolution) return false;
  if (groups || a.form.structure != Structure::general || stated.d_form.structure != Structure::general) return false;
  if (!has_product || is_shared(a.data) || std::ranges::count(a.data.axes, 0, &Axis::length) != 0) return false;
  bool shares_b = true;
  b.for_each_array([&](const Array& part) { shares_b = shares_b && is_shared(part); });
  if (!shares_b) return false;

  const Shape whole = batch_and_rows();
  const std::int64_t rows = whole.end()[-2];
  const auto has_all_rows = [&](const Array& array) {
    const std::optional<Axis> merged = merged_axis(array, whole, -static_cast<int>(whole.size()), -2);
    return merged && merged->length != 1 && array.axis(-2).length == rows;
  };
  const auto has_one_row = [&](const Array& array) { return is_shared(array) && array.axis(-2).length == 1; };
  for (const std::optional<Array>* part : {&a.scales, &a.zero_points})
    if (*part && !(a.block.rows == 1 ? has_all_rows(**part) : a.block.rows == Block::whole && has_one_row(**part)))
      return false;
  for (const Input& input : inputs)
    if (const auto* array = std::get_if<Array>(&input.value); array && !has_one_row(*array) && !has_all_rows(*array))
      return false;
  for (const std::optional<Array>* part : {&a.tensor_scale, &a.order})
    if (*part && !has_one_row(**part)) return false;
  return has_all_rows(a.data) && (!a.positions || has_all_rows(*a.positions)) &&
         (!c || has_one_row(*c) || has_all_rows(*c)) && std::ranges::all_of(outputs, has_all_rows);
}

void Call::fold_batch_into_rows() {
  const Shape whole = batch_and_rows();
  b.for_each_array([](Array& part) {
    if (part.rank() > 2) part.axes.erase(part.axes.begin(), part.axes.end() - 2);
  });
  const auto fold = [&](Array& array) {
    if (array.rank() < 2) return;
    array.axes = {merged_axis(array, whole, -static_cast<int>(whole.size()), -2).value(), array.axes.back()};
  };
  a.for_each_array(fold);
  for (Input& input : inputs)
    if (auto* array = std::get_if<Array>(&input.value)) fold(*array);
  std::ranges::for_each(outputs, fold);
  if (c) {
    fold(*c);
    broadcast(c->axes.front(), a.data.axes.front().length);
  }
  batch.clear();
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
