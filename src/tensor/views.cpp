#include "tensor/views.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

struct MemoryAxis {
  std::int64_t extent = 0, stride = 0;
};

// Those longer than 1, with an interleaved one as two. They are held in place because every GEMM call comes here.
class MemoryAxes {
 public:
  explicit MemoryAxes(const TensorView& view) {
    const auto [interleaved, group] = view.interleave;
    for (int axis = 0; axis < view.shape.rank(); ++axis)
      add({axis == interleaved ? divide_up(view.shape[axis], group) : view.shape[axis], view.strides[axis]});
    add({group, 1});
  }

  MemoryAxis* begin() { return axes_.data(); }
  MemoryAxis* end() { return axes_.data() + count_; }

 private:
  void add(MemoryAxis axis) {
    if (axis.extent > 1) axes_[count_++] = axis;
  }

  std::array<MemoryAxis, Extents::max_rank + 1> axes_;
  std::size_t count_ = 0;
};

void check_interleave(const TensorView& view, std::string_view name) {
  const auto [axis, group] = view.interleave;
  if (group == 1) return;
  if (group < 1 || !std::has_single_bit(static_cast<unsigned>(group)) || axis < 0 || axis >= view.shape.rank())
    fail(Status::invalid_argument,
         "{} has shape {} and interleaves axis {} in groups of {}; name one of its axes, and use a power of two", name,
         to_string(view.shape), axis, group);
}

void check_plain(const TensorView& view, std::string_view name) {
  if (const auto [axis, group] = view.interleave; group != 1)
    fail(Status::invalid_argument,
         "{} is interleaved in groups of {} along axis {}, but only plain strides can be used here; copy it to or "
         "from a row-major or column-major tensor",
         name, group, axis);
}

}  // namespace

std::int64_t element_count(const Extents& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; }))
    fail(Status::invalid_argument, "shape {} has a negative extent; use 0 or more", to_string(shape));
  if (std::ranges::count(shape, 0) > 0) return 0;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape)
    if (__builtin_mul_overflow(count, extent, &count))
      fail(Status::invalid_argument,
           "a tensor of shape {} has more elements than 64 bits can count; use a smaller shape", to_string(shape));
  return count;
}

ByteSpan byte_span(const TensorView& view) {
  if (element_count(view.shape) == 0) return {};
  // Counted in bits, and as one length first: if that fits, so does either end.
  const std::int64_t element_bits = bits_of(view.type);
  std::int64_t length = element_bits, begin = 0;
  for (const auto [extent, stride] : MemoryAxes(view)) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(extent - 1, stride, &reach) || __builtin_mul_overflow(reach, element_bits, &reach) ||
        (reach < 0 ? __builtin_sub_overflow(length, reach, &length) : __builtin_add_overflow(length, reach, &length)))
      fail(Status::invalid_argument,
           "a {} tensor of shape {} and strides {} spans more memory than can be addressed; use a smaller one",
           name_of(view.type), to_string(view.shape), to_string(view.strides));
    begin += std::min<std::int64_t>(reach, 0);
  }
  return {begin >> 3, divide_up(begin + length, 8)};
}

std::size_t allocation_bytes(const TensorView& view) {
  return round_up(byte_span(view).size(), view.device.is_cuda() ? sizeof(u32) : 1);
}

bool spans_overlap(const TensorView& first, const TensorView& second) {
  const ByteSpan first_span = byte_span(first), second_span = byte_span(second);
  if (first.device != second.device || first_span.size() == 0 || second_span.size() == 0) return false;
  const auto distance = reinterpret_cast<std::intptr_t>(second.data) - reinterpret_cast<std::intptr_t>(first.data);
  return first_span.begin < distance + second_span.end && distance + second_span.begin < first_span.end;
}

bool overlaps_itself(const TensorView& view) {
  const std::int64_t count = element_count(view.shape);
  if (count == 0) return false;
  MemoryAxes axes(view);
  for (MemoryAxis& axis : axes) axis.stride = std::abs(axis.stride);
  std::ranges::partial_sort(axes, axes.end(), {}, &MemoryAxis::stride);  // GCC 12 warns falsely of a plain sort.

  bool nested = true;  // Each axis steps over all that the inner ones reach.
  std::int64_t reach = 0;
  for (const auto [extent, stride] : axes) {
    if (stride == 0) return true;
    nested = nested && stride > reach;
    reach += stride * (extent - 1);
  }
  if (nested) return false;
  if (count > reach + 1) return true;

  // Axes that weave through each other are rare, and have no quick test.
  std::vector<std::int64_t> offsets = {0};
  for (const auto [extent, stride] : axes) {
    const std::size_t inner = offsets.size();
    for (std::size_t i = inner; i < inner * extent; ++i) offsets.push_back(offsets[i - inner] + stride);
  }
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

void check_any_view(const TensorView& view, std::string_view name) {
  if (view.strides.rank() != view.shape.rank())
    fail(Status::invalid_argument, "{} has shape {} but strides {}; give one stride per axis", name,
         to_string(view.shape), to_string(view.strides));
  check_interleave(view, name);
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

void check_any_output_view(const TensorView& view, std::string_view name) {
  check_any_view(view, name);
  if (overlaps_itself(view))
    fail(Status::invalid_argument, "{} has shape {} and strides {}, so it overlaps itself; give each element a place",
         name, to_string(view.shape), to_string(view.strides));
}

void check_view(const TensorView& view, std::string_view name) {
  check_plain(view, name);
  check_any_view(view, name);
}

void check_output_view(const TensorView& view, std::string_view name) {
  check_plain(view, name);
  check_any_output_view(view, name);
}

std::string to_string(const Extents& extents) {
  std::string text;
  for (const std::int64_t value : extents) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "[" + text + "]";
}

std::string to_string(Device device) { return device.is_cuda() ? fmt::format("cuda:{}", device.index) : "host"; }

}  // namespace stiletto
