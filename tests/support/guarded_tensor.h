// A tensor for tests, in memory that gives away a kernel which reads or writes beside its elements.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "runtime/integers.cuh"
#include "runtime/memory.h"
#include "stiletto/tensor.h"
#include "tensor/views.h"

namespace stiletto {

// Bytes of all ones are NaN in every floating-point type that has one.
inline constexpr std::uint8_t poison = 0xff;
inline constexpr std::int64_t guard_bytes = 4096;

// Unlike the standard distributions, this gives the same numbers with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t seed() { return engine_(); }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(engine_() % (most - least + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  // The numbers from 0 to count - 1, in any order.
  std::vector<double> permutation(std::int64_t count) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 0);
    for (std::int64_t last = count - 1; last > 0; --last) std::swap(values[last], values[between(0, last)]);
    return values;
  }
  template <class Value>
  Value pick(const std::vector<Value>& values) {
    return values[engine_() % values.size()];
  }

 private:
  std::mt19937_64 engine_;
};

enum class Spacing {
  packed,
  padded,  // Gaps between lines and between entries, but all of them start on 16 bytes.
  odd,     // Often an odd leading dimension or an offset pointer; at times spread or reversed elements.
};

inline Extents spaced_strides(DataType type, const Extents& shape, Layout layout, Spacing spacing, Dice& dice) {
  Extents strides = packed_strides(shape, layout);
  if (spacing == Spacing::packed || shape.rank() == 0) return strides;
  const int unit = spacing == Spacing::padded ? 128 / std::gcd(128, bits_of(type)) : 1;
  const auto pad = [&](std::int64_t length) { return round_up(length, unit) + unit * dice.between(0, 3); };

  const int inner = layout == Layout::column_major && shape.rank() > 1 ? -2 : -1, outer = -3 - inner;
  if (spacing == Spacing::odd && dice.one_in(8)) strides[inner] = dice.between(2, 3);
  if (shape.rank() > 1) strides[outer] = pad(shape[inner] * strides[inner]);
  if (shape.rank() > 2) strides[-3] = pad(shape[outer] * strides[outer]);
  if (spacing == Spacing::odd && dice.one_in(8)) strides[static_cast<int>(dice.between(0, shape.rank() - 1))] *= -1;
  return strides;
}

// The same for a convolution's tensor. Half have gaps only between their innermost lines.
inline Extents spaced_image_strides(DataType type, const Extents& shape, Layout layout, Spacing spacing, Dice& dice) {
  const Extents packed = packed_strides(shape, layout);
  if (spacing == Spacing::packed) return packed;
  std::vector<int> axes(shape.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](int axis) { return std::pair(packed[axis], shape[axis]); });
  const int unit = spacing == Spacing::padded ? 128 / std::gcd(128, bits_of(type)) : 1;
  const bool has_outer_gaps = dice.one_in(2);
  Extents strides = packed;
  std::int64_t stride = spacing == Spacing::odd && dice.one_in(8) ? 2 : 1, inner_length = 1;
  for (const int axis : axes) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
    if (shape[axis] > 1 && (inner_length == 1 || has_outer_gaps))
      stride = round_up(stride, unit) + unit * dice.between(0, 2);
    inner_length *= shape[axis];
  }
  if (spacing == Spacing::odd && dice.one_in(6)) strides[dice.pick(axes)] *= -1;
  return strides;
}

// It starts out as poison, gaps and guard bands included. A test writes the elements in `original()`, on the host,
// and `upload` sends all the bytes to `view()`, on the device, in one copy and without any kernel.
class GuardedTensor {
 public:
  // Without guard bands the allocation ends with the elements, where a memory checker sees a read beyond them.
  GuardedTensor(const TensorView& layout, std::int64_t offset_elements, bool has_guard_bands)
      : view_(layout), span_(byte_span(layout)) {
    const std::int64_t band = has_guard_bands ? guard_bytes : 0;
    start_ = band + round_up(-span_.begin, 16) + offset_elements * bits_of(layout.type) / 8;
    size_ = start_ + span_.end + band;
    original_ = poisoned_host_memory();
    memory_ = allocate(layout.device, size_);
    view_.data = static_cast<std::uint8_t*>(memory_.get()) + start_;
  }

  const TensorView& view() const { return view_; }
  TensorView original() const { return view_in(original_); }

  void upload() const { copy_bytes(original_.get(), Device::host(), memory_.get(), view_.device, size_); }

  // What the device holds now. The view is valid until the next download.
  TensorView download() {
    if (!downloaded_) downloaded_ = allocate(Device::host(), size_);
    copy_bytes(memory_.get(), view_.device, downloaded_.get(), Device::host(), size_);
    return view_in(downloaded_);
  }

  // Empty if the last download has only poison beside the elements.
  std::string stray_writes() const {
    if (size_ == 0) return "";
    const std::shared_ptr<void> clean = poisoned_host_memory();
    copy(view_in(downloaded_), view_in(clean));
    if (std::memcmp(clean.get(), downloaded_.get(), size_) == 0) return "";
    const auto* bytes = static_cast<const std::uint8_t*>(downloaded_.get());
    const auto* first = std::mismatch(bytes, bytes + size_, static_cast<const std::uint8_t*>(clean.get())).first;
    return fmt::format("a write beside the elements, first at byte {} from element 0 (shape {}, strides {})",
                       first - bytes - start_, to_string(view_.shape), to_string(view_.strides));
  }

 private:
  std::shared_ptr<void> poisoned_host_memory() const {
    std::shared_ptr<void> memory = allocate(Device::host(), size_);
    fill_bytes(memory.get(), Device::host(), poison, size_);
    return memory;
  }

  TensorView view_in(const std::shared_ptr<void>& memory) const {
    return {static_cast<std::uint8_t*>(memory.get()) + start_,
            view_.type,
            view_.shape,
            view_.strides,
            {},
            view_.interleave};
  }

  TensorView view_;
  ByteSpan span_;
  std::int64_t start_ = 0, size_ = 0;
  std::shared_ptr<void> original_, memory_, downloaded_;
};

}  // namespace stiletto
