#include "tensor/transfer.h"

#include <memory>

#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "stiletto/convert.h"
#include "tensor/overlap.h"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

// A row-major tensor that is freed in the order of a stream.
struct Staged {
  Staged(DataType type, const Extents& shape, Device device, Stream stream = nullptr)
      : view(packed_view(nullptr, type, shape, Layout::row_major, device)),
        memory(allocate_in_stream(device, allocation_bytes(view), stream)) {
    view.data = memory.get();
  }

  TensorView view;
  std::shared_ptr<void> memory;
};

void run_apart(const Transfer& transfer, const TensorView& from, const TensorView& to, Stream stream = nullptr) {
  for (const Walk& walk : transfer.walks(from, to)) {
    if (to.device.is_cuda()) {
      transfer_on_gpu(transfer, from.data, to.data, walk, to.device.index, stream);
    } else {
      transfer_on_host(transfer, from.data, to.data, walk);
    }
  }
}

// Whether the elements of two views of one type are the same unbroken run of bits in both.
bool is_one_run(const TensorView& from, const TensorView& to) {
  const std::vector<Walk> walks = plan_walks(from, to);
  return walks.size() == 1 && walks[0].rank == 1 && walks[0].strides[0] == Offsets{1, 1} && walks[0].first == Offsets{};
}

// Only unbroken bytes cross between devices. So this packs before the crossing, and unpacks after it, where it must.
void copy_between_devices(const TensorView& from, const TensorView& to) {
  const std::int64_t count = element_count(to.shape), bytes = bytes_of(to.type, count);
  const bool whole_bytes = count % 8 * bits_of(to.type) % 8 == 0;
  const auto cross = [&](const TensorView& source, const TensorView& target) {
    copy_bytes(source.data, source.device, target.data, target.device, bytes);
  };
  if (whole_bytes && is_one_run(from, to)) return cross(from, to);

  const bool is_packed = is_one_run(from, packed_view(nullptr, to.type, to.shape));
  const Staged staged(to.type, to.shape, is_packed ? to.device : from.device);
  if (is_packed) {
    cross(from, staged.view);
    run_apart(Transfer::copying(to.type), staged.view, to);
  } else {
    run_apart(Transfer::copying(to.type), from, staged.view);
    copy_between_devices(staged.view, to);
  }
}

// The host converts if it takes part, which saves compiling a kernel for work that the bus would hold up anyway.
void run_between_devices(const Transfer& transfer, const TensorView& from, const TensorView& to) {
  if (transfer.transform.copies()) return copy_between_devices(from, to);
  if (to.device.is_cuda()) {
    const Staged converted(to.type, to.shape, from.device);
    run_apart(transfer, from, converted.view);
    copy_between_devices(converted.view, to);
  } else {
    const Staged arrived(from.type, to.shape, to.device);
    copy_between_devices(from, arrived.view);
    run_apart(transfer, arrived.view, to);
  }
}

void run(const Transfer& transfer, const TensorView& from, const TensorView& to, Stream stream) {
  if (element_count(to.shape) == 0) return;
  if (from.device != to.device) {
    synchronize(from.device.is_cuda() ? from.device : to.device, stream);
    run_between_devices(transfer, from, to);
    synchronize(to.device);
  } else if (spans_overlap(from, to)) {
    const Staged staged(to.type, to.shape, to.device, stream);
    run_apart(transfer, from, staged.view, stream);
    run_apart(Transfer::copying(to.type), staged.view, to, stream);
  } else {
    run_apart(transfer, from, to, stream);
  }
}

void check_tf32_part(const TensorView& from, const TensorView& part, std::string_view name) {
  check_any_output_view(part, name);
  const DataType type = is_complex(from.type) ? DataType::ctf32 : DataType::tf32;
  if (part.type != type || part.shape != from.shape || part.device != from.device)
    fail(Status::invalid_argument, "{} is {}{} on {}; make it {}{} on {}", name, name_of(part.type),
         to_string(part.shape), to_string(part.device), name_of(type), to_string(from.shape), to_string(from.device));
}

}  // namespace

Transfer Transfer::converting(DataType from, DataType to, const ConversionOptions& options) {
  ConversionPlan plan = plan_conversion(from, to, options);
  plan.from = row_of(from).part_type;
  plan.to = row_of(to).part_type;
  const bool makes_complex = is_complex(to) && !is_complex(from);
  return {plan, {makes_complex ? Transform::Kind::make_complex : Transform::Kind::convert, plan.conversion}};
}

std::vector<Walk> Transfer::walks(const TensorView& from, const TensorView& to) const {
  return plan_walks(from, to, {.indexed = transform.reads_index(), .by_parts = true});
}

void copy(const TensorView& from, const TensorView& to) {
  check_any_view(from, "copy: from");
  check_any_output_view(to, "copy: to");
  if (from.type != to.type || from.shape != to.shape)
    fail(Status::invalid_argument, "copy: from is {}{} but to is {}{}; give both one type and shape",
         name_of(from.type), to_string(from.shape), name_of(to.type), to_string(to.shape));
  run(Transfer::copying(to.type), from, to, nullptr);
  if (from.device == to.device && element_count(to.shape) > 0) synchronize(to.device);
}

void convert(const TensorView& from, const TensorView& to, const ConversionOptions& options, Stream stream) {
  check_any_view(from, "convert: from");
  check_any_output_view(to, "convert: to");
  if (from.shape != to.shape)
    fail(Status::invalid_argument, "convert: from has shape {} but to has shape {}; give both one shape",
         to_string(from.shape), to_string(to.shape));
  run(Transfer::converting(from.type, to.type, options), from, to, stream);
}

void split_tf32(const TensorView& from, const TensorView& large, const TensorView& small, Stream stream) {
  check_any_view(from, "split_tf32: from");
  if (row_of(from.type).part_type != DataType::f32)
    fail(Status::invalid_argument, "split_tf32: from is {}; convert it to f32 or cf32 first", name_of(from.type));
  check_tf32_part(from, large, "split_tf32: large");
  check_tf32_part(from, small, "split_tf32: small");
  if (element_count(from.shape) == 0) return;
  if (overlap(large, small) != Overlap::no)
    fail(Status::invalid_argument, "split_tf32: large and small may lie in the same memory; give each its own");

  if (spans_overlap(from, large) || spans_overlap(from, small)) {
    const Staged staged(from.type, from.shape, from.device, stream);
    run_apart(Transfer::copying(from.type), from, staged.view, stream);
    return split_tf32(staged.view, large, small, stream);
  }
  Transfer transfer = Transfer::converting(from.type, large.type);
  transfer.transform.kind = Transform::Kind::large_tf32;
  run_apart(transfer, from, large, stream);
  transfer.transform.kind = Transform::Kind::small_tf32;
  run_apart(transfer, from, small, stream);
}

}  // namespace stiletto
