#include "quantize/checks.h"

#include <algorithm>
#include <vector>

#include "numeric/types.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "tensor/overlap.h"
#include "tensor/views.h"

namespace stiletto::quantization {
namespace {

constexpr Status invalid = Status::invalid_argument;

std::int64_t entries_of(const Extents& shape) { return shape.rank() > 2 ? shape[0] : 1; }

bool is_signed_float(DataType type) {
  return !is_complex(type) && format_of(type).is_float() && format_of(type).is_signed;
}

void check_block(Block block, std::string_view name) {
  if (block.rows <= 0 || block.columns <= 0)
    fail(invalid, "{} has blocks of {} x {}; each side must be positive, or Block::whole", name, block.rows,
         block.columns);
}

void check_scale_type(DataType type, std::string_view name) {
  if (std::ranges::count(scale_types, type) == 0)
    fail(invalid, "{} has scales of type {}; use f32, f16, bf16, ue8m0, ue4m3 or e4m3", name, name_of(type));
}

void check_part(const Part& part, const Extents& wanted, Device device) {
  const TensorView& view = *part.view;
  check_view(view, part.name);
  check_shape(view.shape, part.name);
  const std::int64_t entries = entries_of(view.shape);
  if (view.shape[-2] != wanted[-2] || view.shape[-1] != wanted[-1] || (entries != entries_of(wanted) && entries != 1))
    fail(invalid, "{} has shape {}; give it the shape {}", part.name, to_string(view.shape), to_string(wanted));
  if (view.device != device)
    fail(invalid, "{} is on {}, but the values are on {}; move one with Tensor::to", part.name, to_string(view.device),
         to_string(device));
}

// A GPU's is not read here, because that would wait for its stream.
void check_order(const Part& part, const TensorView& values) {
  const TensorView& order = *part.view;
  if (order.type != DataType::s32) fail(invalid, "{} has type {}; use s32", part.name, name_of(order.type));
  check_shape(order.shape, part.name);
  Extents wanted = values.shape;
  wanted[order.shape[-1] == 1 && order.shape[-2] == wanted[-2] ? -1 : -2] = 1;
  check_part(part, wanted, values.device);
  if (order.device.is_cuda()) return;
  const std::int64_t length = wanted[-2] * wanted[-1];
  const std::vector<double> places = read_values(order);
  std::vector<bool> is_taken(places.size());
  for (std::int64_t index = 0; index < std::ssize(places); ++index) {
    const auto place = static_cast<std::int64_t>(places[index]), slot = index / length * length + place;
    if (place < 0 || place >= length || is_taken[slot])
      fail(invalid, "{} holds {} at index {}; it must hold each number from 0 to {} once", part.name, place,
           index % length, length - 1);
    is_taken[slot] = true;
  }
}

void check_apart(const Part& written, const Part& other) {
  if (const Overlap found = overlap(*written.view, *other.view); found != Overlap::no)
    fail(invalid, "{} {} {}; give it memory of its own", written.name,
         found == Overlap::yes ? "overlaps" : "may overlap", other.name.substr(other.name.find(' ') + 1));
}

}  // namespace

std::vector<Part> parts_of(const OperandView& operand, std::string_view name) {
  std::vector<Part> parts = {{fmt::format("{}.data", name), &operand.data}};
  if (operand.scales) parts.push_back({fmt::format("{}.scales", name), &*operand.scales});
  if (operand.zero_points) parts.push_back({fmt::format("{}.zero_points", name), &*operand.zero_points});
  if (operand.tensor_scale) parts.push_back({fmt::format("{}.tensor_scale", name), &*operand.tensor_scale});
  if (operand.order) parts.push_back({fmt::format("{}.order", name), &*operand.order});
  return parts;
}

void check_shape(const Extents& shape, std::string_view name) {
  if (shape.rank() != 2 && shape.rank() != 3)
    fail(invalid, "{} has shape {}; view it as [rows, columns] or [batch, rows, columns]", name, to_string(shape));
}

void check_scheme(const QuantizationScheme& scheme, std::string_view name) {
  const DataType type = scheme.type;
  if ((!is_signed_float(type) && !row_of(type).is_integer()) || bits_of(type) > 8)
    fail(invalid, "{} has codes of type {}; use a signed float or an integer of 2 to 8 bits", name, name_of(type));
  check_block(scheme.block, name);
  check_scale_type(scheme.scale_type, name);
  if (scheme.zero_points && !row_of(type).is_integer())
    fail(invalid, "{} has zero points and codes of type {}; leave them out, or use integers", name, name_of(type));
  if (!scheme.zero_points && !format_of(type).is_signed)
    fail(invalid, "{} has codes of type {}, which cannot be negative; add zero points, or use a signed type", name,
         name_of(type));
}

void check_values(const TensorView& values, std::string_view name) {
  check_view(values, name);
  check_shape(values.shape, name);
  if (!is_signed_float(values.type))
    fail(invalid, "{} has type {}; use a real float with a sign, such as f32 or bf16", name, name_of(values.type));
}

void check_is_dense(const OperandView& operand, std::string_view name) {
  if (operand.positions) fail(invalid, "{} is sparse, since it has positions; pass a dense matrix", name);
  if (operand.form.structure != Structure::general)
    fail(invalid, "{} has a structure, which only a product follows; pass a general matrix", name);
  const Pieces& pieces = operand.pieces;
  if (pieces.imaginary != nullptr || pieces.entries != nullptr || pieces.imaginary_entries != nullptr)
    fail(invalid, "{} lies in pieces, which only a product follows; pass each piece by itself", name);
}

void check_operand(const OperandView& operand, std::string_view name, const TensorView& values) {
  check_is_dense(operand, name);
  check_block(operand.block, name);
  if (operand.data.shape != values.shape)
    fail(invalid, "{}.data has shape {}; give it the shape {} of the values", name, to_string(operand.data.shape),
         to_string(values.shape));
  for (const Part& part : parts_of(operand, name)) {
    if (operand.order && part.view == &*operand.order) {
      check_order(part, values);
      continue;
    }
    const bool is_tensor_scale = operand.tensor_scale && part.view == &*operand.tensor_scale;
    const Block block = is_tensor_scale ? Block::per_tensor() : operand.block;
    check_part(part, part.view == &operand.data ? values.shape : shape_of_scales(values.shape, block), values.device);
  }
  if (!is_signed_float(operand.data.type) && !row_of(operand.data.type).is_integer())
    fail(invalid, "{}.data has type {}; use a signed float or an integer of 2 bits or more", name,
         name_of(operand.data.type));
  if (!operand.scales && !operand.zero_points && operand.block != Block{})
    fail(invalid, "{0} has a block, but {0}.scales is missing; pass the scales too", name);
  if (operand.scales) check_scale_type(operand.scales->type, name);
  if (operand.zero_points && !row_of(operand.zero_points->type).is_integer())
    fail(invalid, "{}.zero_points has type {}; use integers", name, name_of(operand.zero_points->type));
  if (operand.tensor_scale && operand.tensor_scale->type != DataType::f32)
    fail(invalid, "{}.tensor_scale has type {}; use f32", name, name_of(operand.tensor_scale->type));
}

void check_destination(const OperandView& operand, std::string_view name, const TensorView& values) {
  if (!operand.scales) fail(invalid, "{}.scales is missing; pass a view for them, or call convert", name);
  check_operand(operand, name, values);
  check_scheme({operand.data.type, operand.block, operand.scales->type, false, operand.zero_points.has_value()}, name);
  if (!operand.zero_points) return;
  const Format codes = format_of(operand.data.type), zero_points = format_of(operand.zero_points->type);
  if (codes != zero_points && (zero_points.bits <= codes.bits || (codes.is_signed && !zero_points.is_signed)))
    fail(invalid, "{}.zero_points has type {}, which cannot hold every code; use {}", name,
         name_of(operand.zero_points->type), name_of(operand.data.type));
}

void check_outputs(std::span<const Part> written, std::span<const Part> read, const Extents& shape) {
  for (std::size_t i = 0; i < written.size(); ++i) {
    const Part& part = written[i];
    check_output_view(*part.view, part.name);
    if (entries_of(part.view->shape) != entries_of(shape))
      fail(invalid, "{} has shape {}, but each entry of a batch gets its own; give it a batch axis of {}", part.name,
           to_string(part.view->shape), entries_of(shape));
    for (const Part& other : written.first(i)) check_apart(part, other);
    for (const Part& other : read) check_apart(part, other);
  }
}

}  // namespace stiletto::quantization
