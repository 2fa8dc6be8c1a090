// Views with any number of axes. The library's have one batch axis at most.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/arguments.h"

namespace stiletto::python {

using Shape = std::vector<std::int64_t>;

// How messages name an array, in pieces that are joined only if one is needed: {"the input '", "bias", "'"}.
struct Label {
  std::string_view first, second = {}, third = {};

  std::string text() const;
};

struct Axis {
  std::int64_t length = 1, stride = 0;
  bool operator==(const Axis&) const = default;
};

struct Array {
  void* data = nullptr;
  DataType type = DataType::f32;
  Device device = {};
  std::vector<Axis> axes = {};
  Label label = {};
  bool is_overwritten = false;  // Memory of the caller's that the call writes.
  bool is_conjugated = false;   // Its memory holds the conjugates of its values.
  bool is_planar = false;       // Then `data` has the real parts, and strides count parts.
  void* imaginary = nullptr;

  int rank() const { return static_cast<int>(axes.size()); }
  // The last axis is -1. One that the array lacks has length 1, and any of length 1 has a stride of 0.
  Axis axis(int from_end) const;
  Shape shape() const;
  // Adds an axis of length 1, which becomes the one of this number.
  void insert_axis(int from_end);
};

// An array, a Planar, a Sparse or a Quantized.
struct ArrayOperand {
  Array data;
  std::optional<Array> scales;
  Block block = {};
  std::optional<Array> zero_points, tensor_scale, order;
  Form form = {};
  // With positions, `data` has only what is kept of so many values along this axis.
  std::optional<Array> positions;
  int sparse_axis = 0;
  std::int64_t sparse_length = 0;

  // Those of the matrix that it stands for.
  std::int64_t length(int from_end) const;
  Shape shape() const;

  template <class Visit>
  void for_each_array(const Visit& visit) {
    visit(data);
    for (std::optional<Array>* part : {&scales, &zero_points, &tensor_scale, &order, &positions})
      if (*part) visit(**part);
  }
};

std::string to_string(const Shape& shape);  // "(2, 3)"

// Widens `batch` to broadcast with the axes before the array's last two.
void widen_batch(Shape& batch, const Array& array);

// Throws unless those axes broadcast to `batch`.
void check_batch(const Shape& batch, const Array& array);

// The one axis that steps through the array as its axes from `first` to `last` do, once they are broadcast to the
// shape `whole`. The numbers count from the end of both. Its length is 1 if the array has none of them.
std::optional<Axis> merged_axis(const Array& array, const Shape& whole, int first, int last);

// The strides for scales or zero points that a GEMM reads fastest. They let rows merge with the batch axes.
Shape scale_strides(const Shape& shape, const Block& block, DataType type);

}  // namespace stiletto::python
