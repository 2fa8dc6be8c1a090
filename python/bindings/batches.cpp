#include "batches.h"

#include <algorithm>
#include <cstddef>

#include "numeric/types.h"
#include "runtime/fail.h"
#include "tensor/overlap.h"
#include "tensor/views.h"

namespace stiletto::python {
namespace {

std::int64_t count_of(const Shape& whole, int first, int last) {
  std::int64_t count = 1;
  for (int axis = first; axis <= last; ++axis)
    if (__builtin_mul_overflow(count, whole.end()[axis], &count))
      fail(Status::invalid_argument, "the batch has 2^63 entries or more; check the shapes");
  return count;
}

void* element_at(const Array& array, std::int64_t offset) {
  return static_cast<std::byte*>(array.data) + offset * bits_of(array.type) / (array.is_planar ? 16 : 8);
}

// All of an array's elements. Where it has more axes than a view, the innermost are replaced by all that they span.
TensorView covering_view(const Array& array) {
  std::vector<Axis> axes;
  std::int64_t start = 0;
  for (const auto [length, stride] : array.axes) {
    if (length > 1 && stride < 0) start += (length - 1) * stride;
    if (length != 1) axes.push_back({length, std::abs(stride)});
  }
  std::ranges::sort(axes, std::greater(), &Axis::stride);
  for (; axes.size() > Extents::max_rank; axes.pop_back()) {
    const auto [outer, inner] = std::pair(axes.end()[-2], axes.back());
    axes.end()[-2] = {(outer.length - 1) * outer.stride + (inner.length - 1) * inner.stride + 1, 1};
  }
  Shape lengths, strides;
  for (const auto [length, stride] : axes) {
    lengths.push_back(length);
    strides.push_back(stride);
  }
  return {element_at(array, start), array.type, Extents(lengths), Extents(strides), array.device};
}

// One for each piece of memory.
std::vector<TensorView> covering_views(Array array) {
  if (!array.is_planar) return {covering_view(array)};
  array.is_planar = false;
  array.type = row_of(array.type).part_type;
  const TensorView real = covering_view(array);
  array.data = array.imaginary;
  return {real, covering_view(array)};
}

bool is_same(const Array& first, const Array& second) {
  for (int axis = -std::max(first.rank(), second.rank()); axis < 0; ++axis)
    if (first.axis(axis) != second.axis(axis)) return false;
  return first.data == second.data && first.imaginary == second.imaginary && first.type == second.type;
}

}  // namespace

Batches::Batches(const Shape& batch, std::span<Array* const> arrays) {
  if (batch.empty()) return;
  whole_ = batch;
  whole_.resize(batch.size() + 2, 1);
  const int outermost = -static_cast<int>(whole_.size());
  const std::int64_t entries = count_of(whole_, outermost, -3);
  first_ = outermost;
  if (entries == 0) return;
  std::int64_t longest = 0;
  for (int first = outermost; first <= -3 && longest < entries; ++first)
    for (int last = -3; last >= first; --last) {
      const auto merges = [&](const Array* array) { return merged_axis(*array, whole_, first, last).has_value(); };
      if (count_of(whole_, first, last) <= longest || !std::ranges::all_of(arrays, merges)) continue;
      longest = count_of(whole_, first, last);
      first_ = first;
      last_ = last;
    }
  launches_ = entries / longest;
}

TensorView Batches::view(const Array& array, std::int64_t launch) const {
  TensorView view{array.data, array.type, {}, {}, array.device};
  const Axis* end = array.axes.data() + array.rank();
  if (array.rank() == 1) {
    view.shape = {end[-1].length};
    view.strides = {end[-1].stride};
  } else if (array.rank() == 2) {
    view.shape = {end[-2].length, end[-1].length};
    view.strides = {end[-2].stride, end[-1].stride};
  } else if (array.rank() > 2 && whole_.empty()) {
    view.shape = view.strides = Extents(array.shape());
    for (int axis = 0; axis < array.rank(); ++axis) view.strides[axis] = array.axes[axis].stride;
  } else if (array.rank() > 2) {
    const Axis entries = merged_axis(array, whole_, first_, last_).value();
    view.shape = {entries.length, end[-2].length, end[-1].length};
    view.strides = {entries.stride, end[-2].stride, end[-1].stride};
    std::int64_t offset = 0;
    for (int axis = -3; launch != 0; --axis) {
      if (axis >= first_ && axis <= last_) continue;
      offset += launch % whole_.end()[axis] * array.axis(axis).stride;
      launch /= whole_.end()[axis];
    }
    view.data = element_at(array, offset);
  }
  return view;
}

Pieces Batches::pieces(const Array& array, std::int64_t launch) const {
  if (!array.is_planar) return {};
  Array imaginary = array;
  imaginary.data = array.imaginary;
  return {view(imaginary, launch).data};
}

OperandView Batches::view(const ArrayOperand& operand, std::int64_t launch) const {
  OperandView result(view(operand.data, launch));
  result.block = operand.block;
  if (operand.scales) result.scales = view(*operand.scales, launch);
  if (operand.zero_points) result.zero_points = view(*operand.zero_points, launch);
  if (operand.tensor_scale) result.tensor_scale = view(*operand.tensor_scale, launch);
  if (operand.order) result.order = view(*operand.order, launch);
  if (operand.positions) result.positions = view(*operand.positions, launch);
  result.form = operand.form;
  result.pieces = pieces(operand.data, launch);
  return result;
}

void Batches::check_apart(const Array& output, std::span<Array* const> arrays, const Array* twin) const {
  if (launches_ == 1) return;
  const auto check = [&](const TensorView& written, const TensorView& view, const Array& other) {
    if (overlap(written, view) != Overlap::no)
      fail(Status::invalid_argument, "{} overlaps {}; write to other memory", output.label.text(), other.label.text());
  };
  const std::vector<TensorView> own = covering_views(output);
  if (output.is_planar) check(own.front(), own.back(), output);
  for (const TensorView& written : own) {
    check_output_view(written, output.label.text());
    for (const Array* other : arrays) {
      if (other == &output || (other == twin && is_same(*other, output))) continue;
      for (const TensorView& view : covering_views(*other)) check(written, view, *other);
    }
  }
}

}  // namespace stiletto::python
