// convert, quantize and dequantize. Python has allocated their results if `is_new`.
#include "batches.h"
#include "exchange.h"
#include "stiletto/convert.h"
#include "stiletto/quantize.h"
#include "values.h"

namespace stiletto::python {
namespace {

Access access_of(bool is_new) { return is_new ? Access::fill : Access::write; }

// Python has checked that the array can hold values of `dtype`.
Array destination(Exchange& exchange, nb::handle out, bool is_new, nb::handle dtype, const Array& source) {
  Array result = exchange.array(out, {"out"}, access_of(is_new));
  if (!dtype.is_none()) result.type = parse_data_type(text_of(dtype, "dtype"));
  if (!is_new && result.shape() != source.shape())
    fail(Status::invalid_argument, "out has shape {}, but {} has shape {}; they must be the same",
         to_string(result.shape()), source.label.text(), to_string(source.shape()));
  return result;
}

// Merges neighbouring axes of both arrays, which keeps the order of their elements, until a view has room for them.
void merge_axes(Array& from, Array& to) {
  for (int inner = -1; from.rank() > Extents::max_rank;) {
    if (inner == -from.rank())
      fail(Status::invalid_argument, "convert: x has more than {} axes that cannot be merged; make it contiguous",
           Extents::max_rank);
    const Shape shape = from.shape();
    const auto source = merged_axis(from, shape, inner - 1, inner), target = merged_axis(to, shape, inner - 1, inner);
    if (!source || !target) {
      --inner;
      continue;
    }
    *from.axes.erase(from.axes.end() + inner - 1) = *source;
    *to.axes.erase(to.axes.end() + inner - 1) = *target;
  }
}

TensorView view_of(const Array& array) {
  Shape strides;
  for (const Axis& axis : array.axes) strides.push_back(axis.stride);
  return {array.data, array.type, Extents(array.shape()), Extents(strides), array.device};
}

void convert_into(nb::handle x, nb::handle out, bool is_new, nb::handle dtype, nb::handle rounding, nb::handle saturate,
                  nb::handle seed, nb::handle conjugate, nb::handle min, nb::handle max) {
  ConversionOptions options{
      .conjugate = flag_of(conjugate, "conjugate"), .min = number_of(min, "min"), .max = number_of(max, "max")};
  if (!rounding.is_none()) options.rounding = parse_rounding(text_of(rounding, "rounding"));
  if (!saturate.is_none()) options.saturate = flag_of(saturate, "saturate");
  if (!nb::try_cast(seed, options.seed))
    fail(Status::invalid_argument, "convert: seed is {}; give a whole number from 0 to 2^64 - 1",
         nb::repr(seed).c_str());
  Exchange exchange;
  Array from = exchange.array(x, {"x"}, Access::read);
  Array to = destination(exchange, out, is_new, dtype, from);
  merge_axes(from, to);
  exchange.run([&](Stream stream) { convert(view_of(from), view_of(to), options, stream); });
}

// The matrices of `values`, and of the operands that quantize them.
class Matrices {
 public:
  explicit Matrices(Array& values) : arrays_{&values} { widen_batch(batch_, values); }

  void add(ArrayOperand& operand) {
    operand.for_each_array([&](Array& part) {
      check_batch(batch_, part);
      arrays_.push_back(&part);
    });
  }

  Batches batches() const {
    const Batches result(batch_, arrays_);
    for (const Array* array : arrays_) {
      if (result.launches() == 1 || !array->is_overwritten) continue;
      Shape own;
      widen_batch(own, *array);
      if (own != batch_)
        fail(Status::invalid_argument, "{} has shape {}, but the batch axes are {}; give it those", array->label.text(),
             to_string(array->shape()), to_string(batch_));
      result.check_apart(*array, arrays_);
    }
    return result;
  }

 private:
  Shape batch_;
  std::vector<Array*> arrays_;
};

void quantize_matrices(nb::handle x, nb::handle out, nb::handle transposed, bool is_new, nb::handle power_of_two,
                       nb::handle given_parts) {
  using Given = QuantizeOptions::Given;
  static constexpr std::pair<std::string_view, Given> choices[] = {
      {"nothing", Given::nothing}, {"tensor_scale", Given::tensor_scale}, {"all_but_codes", Given::all_but_codes}};
  QuantizeOptions options{choice_of(given_parts, "given", choices), flag_of(power_of_two, "power_of_two")};

  Exchange exchange;
  Array values = exchange.array(x, {"x"}, Access::read);
  ArrayOperand first = exchange.operand(out, {"out"}, access_of(is_new), options.given);
  std::optional<ArrayOperand> second;
  if (!transposed.is_none()) second = exchange.operand(transposed, {"out[1]"}, access_of(is_new), options.given);

  Matrices matrices(values);
  matrices.add(first);
  if (second) matrices.add(*second);
  const Batches batches = matrices.batches();
  exchange.run([&](Stream stream) {
    options.stream = stream;
    for (std::int64_t launch = 0; launch < batches.launches(); ++launch) {
      if (second) options.transposed = batches.view(*second, launch);
      quantize_into(batches.view(values, launch), batches.view(first, launch), options);
    }
  });
}

void dequantize_matrices(nb::handle quantized, nb::handle out, bool is_new, nb::handle dtype) {
  Exchange exchange;
  ArrayOperand from = exchange.operand(quantized, {"Quantized"}, Access::read);
  Array values = destination(exchange, out, is_new, dtype, from.data);
  Matrices matrices(values);
  matrices.add(from);
  const Batches batches = matrices.batches();
  exchange.run([&](Stream stream) {
    for (std::int64_t launch = 0; launch < batches.launches(); ++launch)
      dequantize(batches.view(from, launch), batches.view(values, launch), stream);
  });
}

const Bindings conversion_bindings([](nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("convert", convert_into, any, any, any, any, any, any, any, any, any, any);
  module.def("quantize", quantize_matrices, any, any, any, any, any, any);
  module.def("dequantize", dequantize_matrices, any, any, any, any);
  module.def("parse_scheme", [](nb::handle name) {
    const QuantizationScheme scheme = parse_scheme(text_of(name, "scheme"));
    return nb::make_tuple(to_python(scheme.type), to_python(scheme.block), to_python(scheme.scale_type),
                          scheme.zero_points, scheme.tensor_scale);
  });
  module.def("scale_strides", [](nb::handle shape, nb::handle block, nb::handle dtype) {
    return to_python(scale_strides(shape_of(shape), block_of(block), type_of(dtype)));
  });
});

}  // namespace
}  // namespace stiletto::python
