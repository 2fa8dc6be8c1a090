#include "stiletto/tensor.h"

#include <algorithm>
#include <utility>

#include "numeric/scalar.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {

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
  return view;
}

TensorView packed_view(const void* data, DataType type, const Extents& shape, Layout layout, Device device) {
  return {const_cast<void*>(data), type, shape, packed_strides(shape, layout), device};
}

Tensor::Tensor(DataType type, const Extents& shape, Layout layout, Device device)
    : view_(packed_view(nullptr, type, shape, layout, device)) {
  memory_ = allocate(device, byte_span(view_).size());
  view_.data = memory_.get();
}

Tensor Tensor::to(Device device) const {
  check_view(view_, "Tensor::to: the tensor");
  Tensor result = *this;
  result.memory_ = allocate(device, byte_span(view_).size());
  result.view_.data = result.memory_.get();
  result.view_.device = device;
  copy(view_, result);
  return result;
}

std::vector<double> read_values(const TensorView& from) {
  check_view(from, "read_values: from");
  if (from.device.is_cuda()) {
    const Tensor staged(from.type, from.shape);
    copy(from, staged);
    return read_values(staged);
  }
  std::vector<double> values(element_count(from.shape));
  walk_on_host(plan_walk(from.shape, from.strides, packed_strides(from.shape)), [&](const Run& run) {
    for (i64 i = 0; i < run.count; ++i)
      values[run.first.to + i] = load_element(from.type, from.data, run.first.from + i * run.step.from);
  });
  return values;
}

void write_values(std::span<const double> values, const TensorView& to) {
  check_output_view(to, "write_values: to");
  if (std::cmp_not_equal(values.size(), element_count(to.shape)))
    fail(Status::invalid_argument, "write_values: there are {} values, but shape {} has {} elements; pass one for each",
         values.size(), to_string(to.shape), element_count(to.shape));
  const Tensor staged(to.type, to.shape);
  walk_on_host(plan_walk(to.shape, staged.view().strides, staged.view().strides), [&](const Run& run) {
    for (i64 i = run.first.to; i < run.first.to + run.count; ++i)
      store_element(to.type, staged.view().data, i, values[i]);
  });
  copy(staged, to);
}

}  // namespace stiletto
