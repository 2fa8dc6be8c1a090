// Schemes by name, and the operand that owns its memory.
#include <vector>

#include "numeric/names.h"
#include "numeric/types.h"
#include "quantize/checks.h"
#include "quantize/job.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "stiletto/quantize.h"

namespace stiletto {
namespace {

constexpr QuantizationScheme microscaled(DataType type) { return {type, {1, 32}, DataType::ue8m0}; }

constexpr std::pair<std::string_view, QuantizationScheme> named_schemes[] = {
    {"mxfp8", microscaled(DataType::e4m3)},
    {"mxfp8_e4m3", microscaled(DataType::e4m3)},
    {"mxfp8_e5m2", microscaled(DataType::e5m2)},
    {"mxfp6", microscaled(DataType::e2m3)},
    {"mxfp6_e2m3", microscaled(DataType::e2m3)},
    {"mxfp6_e3m2", microscaled(DataType::e3m2)},
    {"mxfp4", microscaled(DataType::e2m1)},
    {"nvfp4", {.type = DataType::e2m1, .block = {1, 16}, .scale_type = DataType::ue4m3, .tensor_scale = true}},
};

}  // namespace

QuantizationScheme parse_scheme(std::string_view name) {
  std::string names;
  for (const auto& [known, scheme] : named_schemes) {
    if (lower_case(name) == known) return scheme;
    names += fmt::format("{}, ", known);
  }
  try {
    const DataType type = parse_data_type(name);
    const QuantizationScheme scheme = {.type = type, .zero_points = !format_of(type).is_signed};
    quantization::check_scheme(scheme, name);
    return scheme;
  } catch (const Error&) {
    fail(Status::invalid_argument,
         "'{}' is not a quantization scheme; use {}or a type of 2 to 8 bits, such as e4m3, s8 or u4", name, names);
  }
}

OperandView OperandView::transposed() const {
  OperandView result = *this;
  result.data = data.transposed();
  for (std::optional<TensorView>* part : {&result.scales, &result.zero_points, &result.order, &result.positions})
    if (*part) *part = (*part)->transposed();
  result.block = {block.columns, block.rows};
  if (form.structure != Structure::general)
    result.form.triangle = form.triangle == Triangle::lower ? Triangle::upper : Triangle::lower;
  return result;
}

OperandView OperandView::conjugated() const {
  OperandView result = *this;
  result.form.conjugated = !form.conjugated;
  return result;
}

Quantized::Quantized(const QuantizationScheme& scheme, const Extents& shape, Device device) {
  quantization::check_scheme(scheme, "quantize: the scheme");
  quantization::check_shape(shape, "quantize: the tensor");
  const auto tensors = std::make_shared<std::vector<Tensor>>();
  const auto allocate = [&](DataType type, const Extents& extents) {
    return tensors->emplace_back(type, extents, Layout::row_major, device).view();
  };
  block = scheme.block;
  data = allocate(scheme.type, shape);
  scales = allocate(scheme.scale_type, quantization::shape_of_scales(shape, block));
  if (scheme.zero_points) zero_points = allocate(scheme.type, scales->shape);
  if (scheme.tensor_scale) tensor_scale = allocate(DataType::f32, quantization::shape_of_scales(shape, {}));
  memory_ = tensors;
}

Quantized Quantized::transposed() const {
  Quantized result = *this;
  static_cast<OperandView&>(result) = OperandView::transposed();
  return result;
}

Tensor Quantized::dequantize(DataType type) const {
  Tensor values(type, data.shape, Layout::row_major, data.device);
  stiletto::dequantize(*this, values);
  synchronize(data.device);
  return values;
}

}  // namespace stiletto
