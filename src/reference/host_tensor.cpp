#include "reference/host_tensor.h"

#include <cstddef>

#include "numeric/types.h"
#include "reference/views.h"
#include "runtime/memory.h"
#include "tensor/views.h"

namespace stiletto::reference {

HostTensor::HostTensor(const TensorView& view, const Extents& shape)
    : data_(view.data),
      format_(format_of(view.type)),
      values_by_code_(values_by_code(view.type).data()),
      is_f32_(view.type == DataType::f32),
      entry_stride_(broadcast_stride(view, -3, shape[0])),
      row_stride_(broadcast_stride(view, -2, shape[1])),
      column_stride_(broadcast_stride(view, -1, shape[2])) {
  const ByteSpan span = byte_span(view);
  if (!view.device.is_cuda() || span.size() == 0) return;
  copy_ = allocate(Device::host(), span.size());
  copy_bytes(static_cast<const std::byte*>(view.data) + span.begin, view.device, copy_.get(), Device::host(),
             span.size());
  data_ = static_cast<const std::byte*>(copy_.get()) - span.begin;
}

}  // namespace stiletto::reference
