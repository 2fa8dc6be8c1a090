#include "tensor/copy.cuh"

#include <cstring>

#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

bool is_contiguous(const Walk& walk) { return walk.rank == 1 && walk.strides[0].from == 1 && walk.strides[0].to == 1; }

void copy_on_host(const CopyArguments& arguments) {
  walk_on_host(arguments.walk, [&arguments](const Run& run) {
    if (run.step.from == 1 && run.step.to == 1) {
      const int bytes = arguments.bits / 8;
      std::memcpy(static_cast<u8*>(arguments.to) + run.first.to * bytes,
                  static_cast<const u8*>(arguments.from) + run.first.from * bytes, run.count * bytes);
      return;
    }
    for (i64 i = 0; i < run.count; ++i)
      arguments.copy_element({run.first.from + i * run.step.from, run.first.to + i * run.step.to});
  });
}

// For views that do not overlap.
void copy_apart(const TensorView& from, const TensorView& to) {
  const CopyArguments arguments{from.data, to.data, bits_of(to.type), plan_walk(to.shape, from.strides, to.strides)};
  if (from.device == to.device && !to.device.is_cuda()) {
    copy_on_host(arguments);
  } else if (is_contiguous(arguments.walk)) {
    copy_bytes(from.data, from.device, to.data, to.device, byte_span(to).size());
  } else if (from.device == to.device) {
    const int gpu = to.device.index;
    walk_on_gpu(arguments.walk, copy_kernel_source(gpu_properties(gpu).compute_capability), gpu, &arguments);
  } else {
    // Only contiguous bytes cross between devices: pack before the crossing, or else unpack after it.
    const bool is_packed = is_contiguous(plan_walk(from.shape, from.strides, packed_strides(from.shape)));
    const Tensor staged(to.type, to.shape, Layout::row_major, is_packed ? to.device : from.device);
    copy_apart(from, staged);
    copy_apart(staged, to);
  }
}

}  // namespace

KernelSource copy_kernel_source(int compute_capability) {
  return {"stiletto_copy", R"(#include "tensor/copy.cuh"
extern "C" __global__ void stiletto_copy(const __grid_constant__ stiletto::CopyArguments arguments) {
  walk_in_grid(arguments.walk, [&](stiletto::Offsets offsets) { arguments.copy_element(offsets); });
}
)",
          compute_capability};
}

void copy(const TensorView& from, const TensorView& to) {
  check_view(from, "copy: from");
  check_output_view(to, "copy: to");
  check_walkable(to.type);
  if (from.type != to.type || from.shape != to.shape)
    fail(Status::invalid_argument, "copy: from is {}{} but to is {}{}; give both one type and shape",
         name_of(from.type), to_string(from.shape), name_of(to.type), to_string(to.shape));
  if (element_count(to.shape) == 0) return;
  if (!spans_overlap(from, to)) return copy_apart(from, to);

  const Tensor staged(to.type, to.shape, Layout::row_major, to.device);
  copy_apart(from, staged);
  copy_apart(staged, to);
}

}  // namespace stiletto
