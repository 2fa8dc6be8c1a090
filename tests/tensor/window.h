// Views among random bytes, and the definition of where their elements lie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "numeric/random.cuh"
#include "numeric/scalar.h"
#include "runtime/memory.h"
#include "stiletto/tensor.h"
#include "tensor/views.h"

namespace stiletto {

using Bytes = std::vector<std::uint8_t>;

inline std::vector<Device> devices() {
  if (gpu_count() == 0) return {Device::host()};
  return {Device::host(), Device::cuda()};
}

// Of the element that is `index` when the last axis varies fastest.
inline std::int64_t offset_of(const TensorView& view, std::int64_t index) {
  std::int64_t offset = 0;
  for (int axis = view.shape.rank() - 1; axis >= 0; --axis) {
    const std::int64_t coordinate = index % view.shape[axis];
    const int group = axis == view.interleave.axis ? view.interleave.group : 1;
    offset += coordinate / group * view.strides[axis] + coordinate % group;
    index /= view.shape[axis];
  }
  return offset;
}

// A packed layout, and what is done to it.
struct Arrangement {
  Layout layout = Layout::row_major;
  int spread = 1;        // Multiplies every stride.
  int reversed = -1;     // An axis that runs backwards.
  int misalignment = 0;  // In bytes.

  std::string text() const {
    return std::string(name_of(layout)) + " spread " + std::to_string(spread) + " reversed " +
           std::to_string(reversed) + " misaligned " + std::to_string(misalignment);
  }
};

class Window {
 public:
  Window(DataType type, const Extents& shape, const Arrangement& arrangement, Device device, std::uint64_t seed = 0)
      : view_(packed_view(nullptr, type, shape, arrangement.layout, device)) {
    constexpr std::int64_t margin = 32;
    for (int axis = 0; axis < shape.rank(); ++axis)
      view_.strides[axis] *= axis == arrangement.reversed ? -arrangement.spread : arrangement.spread;
    const ByteSpan span = byte_span(view_);
    origin_ = round_up(-span.begin, margin) + margin + arrangement.misalignment;
    initial_.resize(origin_ + span.end + margin);
    for (std::size_t i = 0; i < initial_.size(); ++i) initial_[i] = static_cast<std::uint8_t>(random_bits(seed, i));
    memory_ = allocate(device, initial_.size());
    copy_bytes(initial_.data(), Device::host(), memory_.get(), device, initial_.size());
    view_.data = static_cast<char*>(memory_.get()) + origin_;
  }

  const TensorView& view() const { return view_; }

  Scalar initial_element(std::int64_t index) const {
    return load_scalar(view_.type, initial_.data() + origin_, offset_of(view_, index));
  }

  // Says what is wrong, unless each element is `expected` of its index and every other bit is as it was at first.
  std::string fault(const std::function<Scalar(std::int64_t)>& expected) const {
    Bytes now(initial_.size()), wanted = initial_;
    copy_bytes(memory_.get(), view_.device, now.data(), Device::host(), now.size());
    for (std::int64_t index = 0, count = element_count(view_.shape); index < count; ++index) {
      const std::int64_t offset = offset_of(view_, index);
      const Scalar right = expected(index), found = load_scalar(view_.type, now.data() + origin_, offset);
      if (found != right)
        return "element " + std::to_string(index) + " is " + to_string(found) + " (code " + std::to_string(found.code) +
               "), not " + to_string(right) + " (code " + std::to_string(right.code) + ")";
      store_scalar(wanted.data() + origin_, offset, right);
    }
    if (now == wanted) return "";
    return "bits outside the view changed in byte " +
           std::to_string(std::ranges::mismatch(now, wanted).in1 - now.begin() - origin_);
  }

 private:
  TensorView view_;
  std::int64_t origin_;
  Bytes initial_;
  std::shared_ptr<void> memory_;
};

}  // namespace stiletto
