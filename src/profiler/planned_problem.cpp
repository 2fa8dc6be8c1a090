#include "profiler/planned_problem.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "profiler/counts.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/threads.h"

namespace stiletto::profiler {
namespace {

std::string describe_device(Device device) {
  if (device.is_cuda()) return gpu_properties(device.index).name;
  return fmt::format("the CPU with {} thread{}", thread_count(), thread_count() == 1 ? "" : "s");
}

void choose_kernels(PlannedProblem& planned, const Options& options, const Tuner* tuner) {
  const Case& problem = planned.problem;
  Warnings warnings;
  const PlanRequest request = {options.filter, *planned.result.operation, planned.variant, planned.result.settings,
                               warnings};
  if (tuner != nullptr) {
    planned.operations = tuner->candidates(problem, request);
  } else if (problem.is_list()) {
    const OurKernel& kernel = planned.kernels.emplace_back(kernel_of_list(problem));
    request.passing(std::vector<NamedPlan>{{kernel.name, kernel.description}});
  } else {
    const auto count = options.races_plans() ? std::optional(options.plans_to_race()) : std::nullopt;
    planned.operations = request.operations(problem.problem(), problem.planning, count);
  }
  if (!planned.operations.empty()) planned.kernels = kernels_of(planned.operations);
  planned.warnings = problem.warnings;
  planned.warnings.insert(planned.warnings.end(), warnings.lines().begin(), warnings.lines().end());
}

PlannedProblem plan(const Options& options, ProblemResult result, const Variant& variant, const Tuner* tuner) {
  if (!variant.mismatch.empty()) fail(Status::not_supported, "{}", variant.mismatch);
  Settings as_asked = result.settings;
  const Case problem = options.describe(*result.operation, result.settings);
  result.bytes = result.operation->bytes(problem);
  result.flops = reported_flops(problem);
  PlannedProblem planned = {std::move(result), std::move(as_asked), problem, {}, {}, variant};
  choose_kernels(planned, options, tuner);

  const Device device = planned.kernels.front().device;
  planned.result.device = describe_device(device);
  if (device.is_cuda()) planned.result.limit_seconds = limit_seconds(problem, gpu_properties(device.index));
  if (planned.result.limit_seconds) {
    planned.result.peak_flops_per_second = peak_flops_per_second(problem.problem());
    planned.result.peak_bytes_per_second = read_bytes_per_second;
  }
  return planned;
}

}  // namespace

std::vector<OurKernel> kernels_of(const std::vector<Operation>& operations) {
  std::vector<OurKernel> kernels(operations.size());
  std::ranges::transform(operations, kernels.begin(), kernel_of);
  return kernels;
}

PlannedProblem plan_problem(const Options& options, const Sweep& sweep, std::int64_t index, Tuner* tuner) {
  return plan(options, {.operation = &sweep.operation(), .number = sweep.number(index), .settings = sweep[index]},
              sweep.variant(index), tuner);
}

PlannedProblem plan_problem(const Options& options, const PlannedProblem& like, const Shape& size) {
  ProblemResult result = {.operation = like.result.operation, .number = like.result.number, .settings = like.as_asked};
  result.settings.put_shape(size);
  return plan(options, std::move(result), like.variant, nullptr);
}

}  // namespace stiletto::profiler
