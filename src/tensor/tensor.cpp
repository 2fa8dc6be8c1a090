#include "stiletto/tensor.h"

#include <algorithm>
#include <utility>

#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/host.h"
#include "runtime/memory.h"
#include "stiletto/convert.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

DataType double_type_for(DataType type) { return is_complex(type) ? DataType::cf64 : DataType::f64; }

std::int64_t value_count(const TensorView& view) {
  return bytes_of(double_type_for(view.type), element_count(view.shape)) / std::int64_t{sizeof(double)};
}

}  // namespace

Extents::Extents(std::initializer_list<std::int64_t> values) : Extents(std::span(values.begin(), values.size())) {}

Extents::Extents(std::span<const std::int64_t> values) : rank_(static_cast<int>(values.size())) {
  if (values.size() > max_rank)
    fail(Status::invalid_argument, "a tensor has {} axes, but at most {} are supported; join some of them",
         values.size(), max_rank);
  std::ranges::copy(values, values_.begin());
}

TensorView TensorView::transposed() const {
  if (shape.rank() < 2 || strides.rank() != shape.rank())
    fail(Status::invalid_argument, "transposed: the view has shape {} and strides {}; give both two axes or more",
         to_string(shape), to_string(strides));
  TensorView view = *this;
  std::swap(view.shape[-1], view.shape[-2]);
  std::swap(view.strides[-1], view.strides[-2]);
  if (const int last = shape.rank() - 1; interleave.group != 1 && interleave.axis >= last - 1)
    view.interleave.axis = 2 * last - 1 - interleave.axis;
  return view;
}

Tensor::Tensor(DataType type, const Extents& shape, Layout layout, Device device)
    : view_(packed_view(nullptr, type, shape, layout, device)) {
  memory_ = allocate(device, allocation_bytes(view_));
  view_.data = memory_.get();
  const std::size_t bytes = byte_span(view_).size();
  if (view_.interleave.group != 1 && shape[view_.interleave.axis] % view_.interleave.group != 0) {
    fill_bytes(view_.data, device, 0, bytes);
  } else if (element_count(shape) % 8 * bits_of(type) % 8 != 0) {
    fill_bytes(static_cast<char*>(view_.data) + bytes - 1, device, 0, 1);
  }
}

Tensor Tensor::to(Device device) const {
  check_any_view(view_, "Tensor::to: the tensor");
  Tensor result = *this;
  result.view_.device = device;
  result.memory_ = allocate(device, allocation_bytes(result.view_));
  result.view_.data = result.memory_.get();
  copy_bytes(view_.data, view_.device, result.view_.data, device, byte_span(view_).size());
  return result;
}

std::vector<double> read_values(const TensorView& from) {
  check_any_view(from, "read_values: from");
  const std::int64_t count = value_count(from);
  if (std::cmp_greater(count, host_memory_bytes() / sizeof(double)))
    fail(Status::out_of_memory, "read_values: {} values do not fit in the host's memory; read a smaller view", count);
  std::vector<double> values(count);
  convert(from, packed_view(values.data(), double_type_for(from.type), from.shape));
  return values;
}

void write_values(std::span<const double> values, const TensorView& to) {
  check_any_output_view(to, "write_values: to");
  if (std::cmp_not_equal(values.size(), value_count(to)))
    fail(Status::invalid_argument, "write_values: there are {} values, but {}{} holds {}; pass one for each",
         values.size(), name_of(to.type), to_string(to.shape), value_count(to));
  convert(packed_view(values.data(), double_type_for(to.type), to.shape), to, {.rounding = Rounding::nearest_even});
}

}  // namespace stiletto
