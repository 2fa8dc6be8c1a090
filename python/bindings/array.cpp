#include "array.h"

#include <algorithm>
#include <numeric>

#include "problem/slots.h"
#include "runtime/fail.h"

namespace stiletto::python {

std::string Label::text() const { return fmt::format("{}{}{}", first, second, third); }

Axis Array::axis(int from_end) const {
  if (rank() + from_end < 0) return {};
  const Axis& found = axes[rank() + from_end];
  return found.length == 1 ? Axis{} : found;
}

Shape Array::shape() const {
  Shape lengths;
  for (const Axis& each : axes) lengths.push_back(each.length);
  return lengths;
}

void Array::insert_axis(int from_end) { axes.insert(axes.end() + std::max(from_end + 1, -rank()), Axis{}); }

std::int64_t ArrayOperand::length(int from_end) const {
  return from_end == sparse_axis ? sparse_length : data.axis(from_end).length;
}

Shape ArrayOperand::shape() const {
  Shape lengths = data.shape();
  if (positions) lengths.end()[sparse_axis] = sparse_length;
  return lengths;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t length : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", length);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

void widen_batch(Shape& batch, const Array& array) {
  const int rank = array.rank() - 2;
  if (rank > std::ssize(batch)) batch.insert(batch.begin(), rank - batch.size(), 1);
  for (int axis = -rank; axis < 0; ++axis)
    if (batch.end()[axis] == 1) batch.end()[axis] = array.axis(axis - 2).length;
  check_batch(batch, array);
}

void check_batch(const Shape& batch, const Array& array) {
  for (int axis = 2 - array.rank(); axis < 0; ++axis) {
    const std::int64_t length = array.axis(axis - 2).length;
    if (-axis > std::ssize(batch) || (length != 1 && length != batch.end()[axis]))
      fail(Status::invalid_argument,
           "{} has shape {}, but the batch axes are {}; its axes before the last two must broadcast to those",
           array.label.text(), to_string(array.shape()), to_string(batch));
  }
}

std::optional<Axis> merged_axis(const Array& array, const Shape& whole, int first, int last) {
  Axis merged;
  bool has_any = false, is_regular = true;
  for (int axis = last; axis >= first; --axis) {
    if (whole.end()[axis] == 1) continue;
    const auto [length, stride] = array.axis(axis);
    if (merged.length == 1) merged.stride = stride;
    is_regular = is_regular && stride == merged.stride * merged.length;
    has_any = has_any || length != 1;
    merged.length *= whole.end()[axis];
  }
  const bool is_empty = merged.length == 0 || std::ranges::count(array.axes, 0, &Axis::length) != 0;
  if (!is_regular && !is_empty) return std::nullopt;
  return has_any ? merged : Axis{};
}

Shape scale_strides(const Shape& shape, const Block& block, DataType type) {
  constexpr int line_alignment_bits = 128;
  Shape strides(shape.size());
  const bool merges_rows = block.rows == 1;
  Slot slot{Slot::Role::output, "scales", type, InputShape::full, shape.end()[-2], shape.back()};
  if (merges_rows)
    for (auto length = shape.begin(); length != shape.end() - 2; ++length) slot.rows *= *length;
  lay_out_as_scales(slot, block);
  if (slot.pitch_multiple > 1) slot.pitch_multiple = line_alignment_bits / std::gcd(line_alignment_bits, bits_of(type));
  const Storage storage = packed_storage(slot, 2);
  strides.end()[-2] = storage.row_stride;
  strides.back() = storage.column_stride;
  std::int64_t stride = merges_rows ? storage.row_stride * shape.end()[-2] : storage.batch_stride;
  for (std::int64_t axis = std::ssize(shape) - 3; axis >= 0; stride *= shape[axis--]) strides[axis] = stride;
  return strides;
}

}  // namespace stiletto::python
