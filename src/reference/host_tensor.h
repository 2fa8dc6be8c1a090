#pragma once

#include <cstdint>
#include <memory>

#include "numeric/codes.cuh"
#include "numeric/rounding.cuh"
#include "stiletto/tensor.h"

namespace stiletto::reference {

// A view of any real type on any device, read element by element as if broadcast to [batch, rows, columns]. Memory on
// a GPU is copied once, and copies of this object share it.
class HostTensor {
 public:
  HostTensor() = default;
  // Throws if the view does not broadcast to `shape`.
  HostTensor(const TensorView& view, const Extents& shape);

  const Format& format() const { return format_; }

  u64 code_at(std::int64_t entry, std::int64_t row, std::int64_t column) const {
    return load_code(format_.bits, data_, entry * entry_stride_ + row * row_stride_ + column * column_stride_);
  }

  double at(std::int64_t entry, std::int64_t row, std::int64_t column) const {
    const u64 code = code_at(entry, row, column);
    if (values_by_code_ != nullptr) return values_by_code_[code];
    return is_f32_ ? __builtin_bit_cast(float, static_cast<u32>(code)) : decode(format_, code);
  }

 private:
  std::shared_ptr<void> copy_;
  const void* data_ = nullptr;
  Format format_;
  const float* values_by_code_ = nullptr;
  bool is_f32_ = false;
  std::int64_t entry_stride_ = 0, row_stride_ = 0, column_stride_ = 0;
};

}  // namespace stiletto::reference
