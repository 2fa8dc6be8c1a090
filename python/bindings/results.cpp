#include "results.h"

#include <algorithm>

#include "library/request.h"
#include "library/rounded_results.h"
#include "numeric/types.h"
#include "values.h"

namespace stiletto::python {
namespace {

const Imported stored_as("stiletto._types", "stored_as");

void warn(const char* message) {
  if (PyErr_WarnEx(PyExc_RuntimeWarning, message, 2) != 0) throw nb::python_error();
}

bool holds_whole_numbers(DataType type) { return type == DataType::b1 || row_of(type).is_integer(); }

std::int64_t size_of(const Array& array) {
  std::int64_t size = 1;
  for (const Axis& axis : array.axes) size *= axis.length;
  return size;
}

// The type that stands for A's: that of the largest input, where a float comes before any integer.
DataType leading_input_type(const Call& call) {
  const Array* leading = nullptr;
  const auto rank_of = [](const Array& array) {
    return std::tuple(!holds_whole_numbers(array.type), size_of(array), array.rank());
  };
  for (const Call::Input& input : call.inputs)
    if (const auto* array = std::get_if<Array>(&input.value);
        array && (!leading || rank_of(*array) > rank_of(*leading)))
      leading = array;
  return leading != nullptr ? leading->type : DataType::f32;
}

DataType default_type(const Call& call) {
  if (call.out_type) return *call.out_type;
  if (!call.destinations.empty()) {
    const auto& [object, arrays] = call.destinations.front();
    if (object.is_valid() && !arrays.scales) return arrays.data.type;
  }
  DataType type = call.has_product ? call.a.data.type : leading_input_type(call);
  const bool needs_complex = is_complex(call.b.data.type) && !is_complex(type);
  if (call.has_product && (needs_complex || (holds_whole_numbers(type) && !call.a.scales))) type = call.b.data.type;
  if (holds_whole_numbers(type)) return call.a.scales || call.b.scales ? DataType::bf16 : DataType::s32;
  if (type == DataType::tf32) return DataType::f32;
  return bits_of(type) < 16 ? DataType::bf16 : type;
}

// Where each result's outputs begin.
std::vector<std::size_t> first_outputs(const std::vector<OutputDescription>& outputs) {
  std::vector<std::size_t> firsts;
  for (std::size_t index = 0; index < outputs.size(); index += outputs[index].scale_block ? 2 : 1)
    firsts.push_back(index);
  return firsts;
}

void check_kind(const ArrayOperand& given, const OutputDescription& output, std::size_t result) {
  if (given.scales.has_value() != output.scale_block.has_value())
    fail_type("out has {} for output {}, but the epilogue gives {}; pass that",
              given.scales ? "a Quantized" : "an array", result, given.scales ? "an array" : "a Quantized");
  if (given.scales && (given.block != output.scale_block || given.zero_points || given.tensor_scale || given.order))
    fail(Status::invalid_argument,
         "the Quantized in out must have the epilogue's block {}, and nothing but codes and scales",
         nb::repr(to_python(*output.scale_block)).c_str());
}

// The outputs, of which those that the text does not cast have the types of their entries in `out`.
std::vector<OutputDescription> outputs_for(Call& call) {
  GemmProblem problem = problem_of(call);
  std::vector<OutputDescription> outputs = outputs_of(problem);
  if (call.out_type && std::ranges::count(outputs, *call.out_type, &OutputDescription::type) == 0) {
    // A reduction is F32 unless it is told otherwise, and anything else has been cast.
    fail_type("out_dtype is {}, but the epilogue's output has type {}; leave out_dtype out, or cast to it there",
              identifier_of(*call.out_type), identifier_of(outputs.front().type));
  }
  if (call.destinations.empty()) return outputs;
  const std::vector<std::size_t> firsts = first_outputs(outputs);
  if (call.destinations.size() != firsts.size())
    fail(Status::invalid_argument, "out has {} entries, but the epilogue has {} outputs; give one, or None, for each",
         call.destinations.size(), firsts.size());
  for (std::size_t index = 1; index < outputs.size(); ++index) problem.extra_outputs.push_back({outputs[index].type});
  for (std::size_t result = 0; result < firsts.size(); ++result) {
    const auto& [object, given] = call.destinations[result];
    if (!object.is_valid()) continue;
    check_kind(given, outputs[firsts[result]], result);
    if (result > 0 && !given.scales) problem.extra_outputs[firsts[result] - 1].type = given.data.type;
  }
  return outputs.size() == 1 ? outputs : outputs_of(problem);
}

}  // namespace

GemmProblem problem_of(Call& call) {
  GemmArguments arguments = call.arguments(call.batches(), 0);
  if (call.outputs.empty()) arguments.d.type = default_type(call);
  if (call.convolution && call.stated.conv_kind != ConvKind::forward) {
    // The library takes the size of a gradient from D, which may not exist yet, or be a reduction or codes.
    const Shape shape = call.convolution->result_shape();
    if (!std::ranges::equal(arguments.d.shape, shape)) {
      arguments.d.shape = Extents(shape);
      arguments.d.strides = Extents(call.convolution->result_strides(shape));
    }
  }
  GemmProblem problem = problem_of({call.epilogue, call.has_product, call.stated}, arguments);
  if (call.groups && call.groups->scatter)
    problem.groups->scatter->rows = call.groups->scatter_rows.value_or(problem.m);
  if (call.outputs.empty() && call.destinations.empty() && !call.out_type && rounds_fractions_away(problem, arguments))
    warn("integer operands give int32, which rounds this result to whole numbers; pass out_dtype");
  return problem;
}

Results::Output Results::output_of(Call& call, const OutputDescription& description,
                                   const std::optional<Block>& scales_for, const Array* given, bool may_be_planar) {
  const bool is_quantized = description.scale_block || scales_for;  // A Quantized is always a matrix.
  Output output{description.type,
                is_quantized || (description.has_row_axis && !(call.lacks_rows && description.rows == 1)),
                is_quantized || (description.has_column_axis && !(call.lacks_columns && description.columns == 1))};
  Shape shape = description.has_batch_axis ? call.batch : Shape{};
  if (output.has_rows) shape.push_back(description.rows);
  if (output.has_columns) shape.push_back(description.columns);
  auto strides = scales_for ? std::optional(scale_strides(shape, *scales_for, output.type)) : std::nullopt;
  if (call.convolution && !is_quantized && shape.size() == 2) {
    if (const std::optional<Shape> image = call.convolution->image_of(shape[0], shape[1])) {
      shape = *image;
      strides = call.convolution->result_strides(shape);
    }
  }
  if (given == nullptr) {
    output.is_planar = may_be_planar && is_complex(output.type);
    const DataType type = output.is_planar ? row_of(output.type).part_type : output.type;
    const bool is_half_written = call.stated.d_form.structure != Structure::general;
    output.allocator =
        is_half_written ? call.exchange.zeros_allocator(type, shape) : call.exchange.allocator(type, shape, strides);
    return output;
  }
  if (given->shape() != shape)
    fail(Status::invalid_argument, "{} has shape {}, but its output has shape {}; they must be the same",
         given->label.text(), to_string(given->shape()), to_string(shape));
  if (!stored_as.get()(to_python(given->type)).equal(stored_as.get()(to_python(output.type))))
    fail_type("{} has type {}, but its output has type {}; make it agree with the epilogue and out_dtype",
              given->label.text(), identifier_of(given->type), identifier_of(output.type));
  return output;
}

Results::Results(Call& call) {
  const std::vector<OutputDescription> outputs = outputs_for(call);
  for (const std::size_t first : first_outputs(outputs)) {
    const std::size_t index = results_.size();
    const bool is_given = !call.destinations.empty() && call.destinations[index].object.is_valid();
    const ArrayOperand* given = is_given ? &call.destinations[index].arrays : nullptr;
    const bool may_be_planar = index == 0 && call.a.data.is_planar;
    Result result{output_of(call, outputs[first], {}, is_given ? &given->data : nullptr, may_be_planar)};
    if (const std::optional<Block>& block = outputs[first].scale_block) {
      result.scales = output_of(call, outputs[first + 1], block, is_given ? &*given->scales : nullptr);
      result.block = to_python(*block);
    }
    results_.push_back(std::move(result));
  }
}

nb::object Results::provide(Call& call) const {
  const auto add = [&](const Output& output, Array array) {
    array.type = output.type;
    if (!output.has_columns) array.insert_axis(-1);
    if (!output.has_rows) array.insert_axis(-2);
    call.outputs.push_back(std::move(array));
  };
  const auto allocate = [&](const Output& output) {
    nb::object object = output.allocator();
    if (output.is_planar) object = make_planar(object, output.allocator());
    add(output, call.exchange.array_or_planar(object, {"the result"}, Access::fill));
    return object;
  };
  const auto provide_one = [&](std::size_t index) -> nb::object {
    const auto& [values, scales, block] = results_[index];
    if (values.allocator.is_valid()) {
      nb::object data = allocate(values);
      return scales ? make_quantized(data, allocate(*scales), block) : data;
    }
    auto& [object, given] = call.destinations[index];
    add(values, std::move(given.data));
    if (scales) add(*scales, std::move(*given.scales));
    return nb::borrow(object);
  };
  if (results_.size() == 1) return provide_one(0);
  nb::list all;
  for (std::size_t index = 0; index < results_.size(); ++index) all.append(provide_one(index));
  return nb::tuple(all);
}

}  // namespace stiletto::python
