#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "stiletto/data_type.h"
#include "stiletto/device.h"
#include "stiletto/layout.h"

namespace stiletto {

// A shape, strides or coordinates: one number per axis, outermost first. Never allocates.
class Extents {
 public:
  static constexpr int max_rank = 6;

  Extents() = default;
  Extents(std::initializer_list<std::int64_t> values);
  explicit Extents(std::span<const std::int64_t> values);

  int rank() const { return rank_; }
  // A negative axis counts from the end, as in NumPy.
  std::int64_t& operator[](int axis) { return values_[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t operator[](int axis) const { return values_[axis < 0 ? axis + rank_ : axis]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + rank_; }
  bool operator==(const Extents&) const = default;

 private:
  std::array<std::int64_t, max_rank> values_{};
  int rank_ = 0;
};

// Cuts one axis into groups whose elements lie side by side: coordinate c adds c / group * stride + c % group to an
// element's offset. A partial group at the end takes as much memory as a whole one.
struct Interleave {
  int axis = 0;   // From 0 to the rank - 1.
  int group = 1;  // A power of two; 1 for a plain view.
  bool operator==(const Interleave&) const = default;
};

// Typed memory that belongs to someone else. Strides count elements, and may be 0 or negative.
struct TensorView {
  void* data = nullptr;
  DataType type = DataType::f32;
  Extents shape = {};
  Extents strides = {};
  Device device = {};
  Interleave interleave = {};

  // The same memory with the last two axes swapped.
  TensorView transposed() const;
};

// A view of tightly packed memory. Stiletto writes only through views that are passed as outputs.
TensorView packed_view(const void* data, DataType type, const Extents& shape, Layout layout = Layout::row_major,
                       Device device = {});

// Tightly packed memory with shared ownership: copies of a Tensor name the same elements.
class Tensor {
 public:
  Tensor() = default;
  // The elements start out undefined. Bits that pad the last byte, or a partial group, are zero.
  Tensor(DataType type, const Extents& shape, Layout layout = Layout::row_major, Device device = {});

  const TensorView& view() const { return view_; }
  operator const TensorView&() const { return view_; }

  // A copy in the same layout on `device`.
  Tensor to(Device device) const;

 private:
  std::shared_ptr<void> memory_;
  TensorView view_;
};

// Copies the bits of each element, between views of one shape and type in any layouts on any devices. They may overlap.
// Returns when the copy is done.
void copy(const TensorView& from, const TensorView& to);

// Every element, with the last axis varying fastest. A complex one gives two values, the real part first.
std::vector<double> read_values(const TensorView& from);

// Rounds each value to the view's type, to nearest even, and stores them in the order of read_values.
void write_values(std::span<const double> values, const TensorView& to);

}  // namespace stiletto
