// Facts about views, and their checks. Everything here throws Status::invalid_argument rather than overflow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "stiletto/tensor.h"

namespace stiletto {

// 1 for rank 0. Throws for a negative extent.
std::int64_t element_count(const Extents& shape);

// Throws if the layout is not for shapes of this rank.
Extents packed_strides(const Extents& shape, Layout layout = Layout::row_major);

// The bytes from a view's lowest element to the end of its highest, as offsets from `data`. Empty without elements.
// Here and below, what pads an interleaved view's last group counts as elements.
struct ByteSpan {
  std::int64_t begin = 0, end = 0;

  std::size_t size() const { return static_cast<std::size_t>(end - begin); }
};
ByteSpan byte_span(const TensorView& view);

// What to allocate for a packed view. On a GPU, elements under 8 bits are stored by atomics on whole words.
std::size_t allocation_bytes(const TensorView& view);

// Whether the byte spans meet on one device. Views that interleave, such as the halves of each row, count too.
bool spans_overlap(const TensorView& first, const TensorView& second);

// Whether two coordinates name the same element.
bool overlaps_itself(const TensorView& view);

// Refuses what cannot be memory: a negative extent, a missing stride, null data, a span beyond 64 bits.
// `name` opens the message, as in "copy: from".
void check_any_view(const TensorView& view, std::string_view name);

// Also refuses a view that overlaps itself.
void check_any_output_view(const TensorView& view, std::string_view name);

// The same for code that follows the strides itself. They also refuse an interleaved view, which it would misread.
void check_view(const TensorView& view, std::string_view name);
void check_output_view(const TensorView& view, std::string_view name);

std::string to_string(const Extents& extents);  // "[2, 3]"
std::string to_string(Device device);           // "host", "cuda:0"

}  // namespace stiletto
