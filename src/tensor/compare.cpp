#include "tensor/compare.h"

#include <cmath>
#include <mutex>
#include <vector>

#include "numeric/types.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "tensor/compare.cuh"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

Comparer::Rule rule_of(const Tolerance& tolerance) {
  if (tolerance.kind == Tolerance::Kind::bitwise) return Comparer::Rule::bitwise;
  if (tolerance.kind == Tolerance::Kind::ulps) return Comparer::Rule::ulps;
  for (const double limit : {tolerance.epsilon, tolerance.nonzero_floor})
    if (!std::isfinite(limit) || limit < 0)
      fail(Status::invalid_argument, "compare: epsilon is {} and nonzero_floor is {}; use finite numbers of 0 or more",
           tolerance.epsilon, tolerance.nonzero_floor);
  return Comparer::Rule::relative;
}

Findings compare_on_host(const Comparer& comparer, const Walk& walk) {
  Findings all = Findings::none();
  std::mutex mutex;
  walk_on_host(walk, [&](std::span<const Run> runs) {
    Findings own = Findings::none();
    for (const Run& run : runs)
      for (i64 i = 0; i < run.count; ++i) own.merge(comparer.examine(run[i]));
    const std::scoped_lock lock(mutex);
    all.merge(own);
  });
  return all;
}

Findings compare_on_gpu(const Comparer& comparer, const Walk& walk, Device device) {
  const std::int64_t blocks = grid_blocks(walk, device.index);
  std::vector<Findings> findings(blocks);
  const std::size_t bytes = blocks * sizeof(Findings);
  const std::shared_ptr<void> memory = allocate_in_stream(device, bytes, nullptr);
  const CompareArguments arguments = {comparer, walk, static_cast<Findings*>(memory.get())};
  launch_walk(compare_kernel_source(gpu_properties(device.index).compute_capability), device.index, blocks, nullptr,
              &arguments);
  copy_bytes(memory.get(), device, findings.data(), Device::host(), bytes);
  Findings all = Findings::none();
  for (const Findings& block : findings) all.merge(block);
  return all;
}

Extents coordinates_of(std::int64_t index, const Extents& shape) {
  Extents coordinates = shape;
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) coordinates[axis] = index % shape[axis];
  return coordinates;
}

}  // namespace

KernelSource compare_kernel_source(int compute_capability) {
  return walk_kernel_source("stiletto_compare", "tensor/compare.cuh", "CompareArguments", "compare_in_grid",
                            compute_capability);
}

Comparison compare(const TensorView& actual, const TensorView& expected, const Tolerance& tolerance) {
  check_any_view(actual, "compare: actual");
  check_any_view(expected, "compare: expected");
  const DataType type = actual.type;
  if (type != expected.type || actual.shape != expected.shape)
    fail(Status::invalid_argument, "compare: actual is {}{} but expected is {}{}; give both one type and shape",
         name_of(type), to_string(actual.shape), name_of(expected.type), to_string(expected.shape));
  const Comparer comparer = {rule_of(tolerance), tolerance.max_ulps, tolerance.epsilon, tolerance.nonzero_floor,
                             format_of(type),    is_complex(type),   actual.data,       expected.data};
  if (element_count(actual.shape) == 0) return {};
  if (actual.device != expected.device) {
    const Tensor nearby(type, actual.shape, Layout::row_major, actual.device);
    copy(expected, nearby);
    return compare(actual, nearby, tolerance);
  }

  Findings all = Findings::none();
  for (const Walk& walk : plan_walks(expected, actual, {.indexed = true}))
    all.merge(actual.device.is_cuda() ? compare_on_gpu(comparer, walk, actual.device)
                                      : compare_on_host(comparer, walk));
  return {all.mismatch_count, Comparison::Element{coordinates_of(all.index, actual.shape),
                                                  {type, all.actual.real, all.actual.imaginary},
                                                  {type, all.expected.real, all.expected.imaginary},
                                                  all.error}};
}

std::string to_string(const Comparison& comparison) {
  const std::int64_t count = comparison.mismatch_count;
  std::string text =
      count == 0 ? "all elements match" : fmt::format("{} element{}", count, count == 1 ? " differs" : "s differ");
  if (!comparison.worst || (count == 0 && comparison.worst->error == 0)) return text;
  const auto& [coordinates, actual, expected, error] = *comparison.worst;
  return fmt::format("{}; the worst, at {}, is {} for {} (error {:g})", text, to_string(coordinates), to_string(actual),
                     to_string(expected), error);
}

}  // namespace stiletto
