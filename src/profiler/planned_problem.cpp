#include "profiler/planned_problem.h"

#include <fmt/core.h>

#include <algorithm>

#include "profiler/counts.h"
#include "runtime/device.h"
#include "runtime/threads.h"

namespace stiletto::profiler {
namespace {

std::string describe_device(Device device) {
  if (device.is_cuda()) return gpu_properties(device.index).name;
  return fmt::format("the CPU with {} thread{}", thread_count(), thread_count() == 1 ? "" : "s");
}

}  // namespace

std::vector<OurKernel> kernels_of(const std::vector<Operation>& operations) {
  std::vector<OurKernel> kernels(operations.size());
  std::ranges::transform(operations, kernels.begin(), kernel_of);
  return kernels;
}

PlannedProblem plan_problem(const Options& options, const Sweep& sweep, std::int64_t index, Tuner* tuner) {
  ProblemResult result{.operation = &sweep.operation(), .number = index + 1, .settings = sweep[index]};
  const Case problem = options.describe(sweep.operation(), result.settings);
  std::vector<Operation> operations;
  if (tuner != nullptr) {
    operations = tuner->candidates(problem);
  } else if (!problem.is_list()) {
    operations = select_operations(problem.problem(), problem.planning, options.filter);
  }
  std::vector<OurKernel> kernels =
      problem.is_list() ? std::vector{kernel_of_list(problem, options.filter)} : kernels_of(operations);
  const Device device = kernels.front().device;
  result.device = describe_device(device);
  result.bytes = sweep.operation().bytes(problem);
  result.flops = flops_of(problem);
  if (device.is_cuda()) result.limit_seconds = limit_seconds(problem, gpu_properties(device.index));
  if (result.limit_seconds) {
    result.peak_flops_per_second = peak_flops_per_second(problem.problem());
    result.peak_bytes_per_second = read_bytes_per_second;
  }
  return {std::move(result), sweep[index], problem, std::move(operations), std::move(kernels)};
}

}  // namespace stiletto::profiler
