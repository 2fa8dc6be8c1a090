#include "convolution/array.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>
#include <vector>

#include "numeric/types.h"
#include "prepare/draft.h"

namespace stiletto::convolution {
namespace {

Extents with_inserted(const Extents& values, int axis, std::int64_t value) {
  std::vector<std::int64_t> all(values.begin(), values.end());
  all.insert(all.begin() + axis, value);
  return Extents(all);
}

}  // namespace

void advance(Located& located, std::int64_t elements) {
  const std::int64_t bytes = elements * bits_of(located.storage.type) / 8;
  located.address.offset += bytes;
  located.storage.alignment = 1 << std::countr_zero(static_cast<std::uint64_t>(bytes | located.storage.alignment));
}

TensorView Array::view() const {
  alignas(32) static char stand_in[32] = {};
  return {stand_in + start.storage.alignment, type(), shape, strides, {}, interleave};
}

Storage Array::storage(std::int64_t batch_stride, std::int64_t row_stride, std::int64_t column_stride) const {
  return {type(), batch_stride, row_stride, column_stride, start.storage.alignment};
}

Array Array::slice(int axis, std::int64_t first, std::int64_t count, std::int64_t step) const {
  Array part = *this;
  advance(part.start, first * strides[axis]);
  part.shape[axis] = count;
  part.strides[axis] = count > 1 ? step * strides[axis] : 0;
  return part;
}

Array Array::split(int axis, std::int64_t parts) const {
  const std::int64_t length = shape[axis] / parts;
  Array result = slice(axis, 0, length);
  result.shape = with_inserted(result.shape, axis, parts);
  result.strides = with_inserted(result.strides, axis, parts > 1 ? length * strides[axis] : 0);
  return result;
}

Array Array::swapped(int first, int second) const {
  Array result = *this;
  std::swap(result.shape[first], result.shape[second]);
  std::swap(result.strides[first], result.strides[second]);
  return result;
}

bool Array::runs_along(int axis) const { return interleave.group == 1 && (shape[axis] == 1 || strides[axis] == 1); }

bool Array::has_aligned_lines(int axis) const {
  const std::int64_t unit = prepare::elements_in(16, type());
  for (int other = 0; other < shape.rank(); ++other)
    if (other != axis && shape[other] > 1 && (strides[other] <= 0 || strides[other] % unit != 0)) return false;
  return runs_along(axis) && start.storage.alignment >= 16;
}

std::int64_t Array::usable_stride(int axis) const {
  if (shape[axis] != 1) return strides[axis];
  std::int64_t span = 1;
  for (int other = 0; other < shape.rank(); ++other) span = std::max(span, std::abs(strides[other]) * shape[other]);
  return round_up(span, prepare::elements_in(16, type()));
}

}  // namespace stiletto::convolution
