#include "tensor/views.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "runtime/fail.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

[[noreturn]] void fail_too_large(const Extents& shape) {
  fail(Status::invalid_argument, "a tensor of shape {} has more elements than 64 bits can count; use a smaller shape",
       to_string(shape));
}

}  // namespace

std::int64_t element_count(const Extents& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; }))
    fail(Status::invalid_argument, "shape {} has a negative extent; use 0 or more", to_string(shape));
  if (std::ranges::count(shape, 0) > 0) return 0;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape)
    if (__builtin_mul_overflow(count, extent, &count)) fail_too_large(shape);
  return count;
}

Extents packed_strides(const Extents& shape, Layout layout) {
  const int rank = shape.rank();
  const bool swapped = layout == Layout::column_major && rank >= 2;
  const bool empty = element_count(shape) == 0;
  Extents strides = shape;
  std::int64_t stride = 1;
  for (int position = rank - 1; position >= 0; --position) {
    const int axis = swapped && position >= rank - 2 ? 2 * rank - 3 - position : position;
    strides[axis] = stride;
    // Only an empty shape can overflow here, and its strides are never followed.
    if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride) && empty) stride = 1;
  }
  return strides;
}

ByteSpan byte_span(const TensorView& view) {
  if (element_count(view.shape) == 0) return {};
  // Counted in bits, and as one length first: if that fits, so does either end.
  const std::int64_t element_bits = bits_of(view.type);
  std::int64_t length = element_bits, begin = 0;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &reach) ||
        __builtin_mul_overflow(reach, element_bits, &reach) ||
        (reach < 0 ? __builtin_sub_overflow(length, reach, &length) : __builtin_add_overflow(length, reach, &length)))
      fail(Status::invalid_argument,
           "a {} tensor of shape {} and strides {} spans more memory than can be addressed; use a smaller one",
           name_of(view.type), to_string(view.shape), to_string(view.strides));
    begin += std::min<std::int64_t>(reach, 0);
  }
  return {begin >> 3, divide_up(begin + length, 8)};
}

bool spans_overlap(const TensorView& first, const TensorView& second) {
  const ByteSpan first_span = byte_span(first), second_span = byte_span(second);
  if (first.device != second.device || first_span.size() == 0 || second_span.size() == 0) return false;
  const auto distance = reinterpret_cast<std::intptr_t>(second.data) - reinterpret_cast<std::intptr_t>(first.data);
  return first_span.begin < distance + second_span.end && distance + second_span.begin < first_span.end;
}

bool overlaps_itself(const TensorView& view) {
  const Walk walk = plan_walk(view.shape, view.strides, view.strides);
  if (walk.count <= 1) return false;

  bool nested = true;  // Each axis steps over all that the inner ones reach.
  std::int64_t reach = 0;
  for (int axis = walk.rank - 1; axis >= 0; --axis) {
    const std::int64_t stride = std::abs(walk.strides[axis].to);
    if (stride == 0) return true;
    nested = nested && stride > reach;
    reach += stride * (walk.extents[axis] - 1);
  }
  if (nested) return false;
  if (walk.count > reach + 1) return true;

  // Interleaved axes are rare, and have no quick test.
  std::vector<std::int64_t> offsets(walk.count);
  for (std::int64_t position = 0; position < walk.count; ++position) offsets[position] = walk.offsets_at(position).to;
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

void check_view(const TensorView& view, std::string_view name) {
  if (view.strides.rank() != view.shape.rank())
    fail(Status::invalid_argument, "{} has shape {} but strides {}; give one stride per axis", name,
         to_string(view.shape), to_string(view.strides));
  ByteSpan span;
  try {
    span = byte_span(view);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", name, error.what());
  }
  if (view.data == nullptr && span.size() > 0)
    fail(Status::invalid_argument, "{} has shape {} but its data is null; point it at memory", name,
         to_string(view.shape));
}

void check_output_view(const TensorView& view, std::string_view name) {
  check_view(view, name);
  if (overlaps_itself(view))
    fail(Status::invalid_argument, "{} has shape {} and strides {}, so it overlaps itself; give each element a place",
         name, to_string(view.shape), to_string(view.strides));
}

std::string to_string(const Extents& extents) {
  std::string text;
  for (const std::int64_t value : extents) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "[" + text + "]";
}

std::string to_string(Device device) { return device.is_cuda() ? fmt::format("cuda:{}", device.index) : "host"; }

}  // namespace stiletto
