#include "profiler/sweeps/watch.h"

#include <algorithm>

namespace stiletto::profiler {
namespace {

// Covers compilation, loading a peer, and a busy machine.
constexpr double seconds_for_any_step = 60;

// At most a tenth of what the slowest engine of its kind achieves.
struct SlowPace {
  double flops_per_second, bytes_per_second;

  double seconds(const ProblemResult& problem) const {
    constexpr double seconds_per_call = 1e-3;
    return seconds_per_call + static_cast<double>(problem.flops) / flops_per_second +
           static_cast<double>(problem.bytes) / bytes_per_second;
  }
};

constexpr SlowPace gpu_launch = {5e11, 1e10}, gpu_check = {5e10, 2e7};
constexpr SlowPace host_launch = {2e8, 1e8}, host_check = {5e7, 2e6};  // Of one thread.

}  // namespace

double seconds_for_a_step(const ProblemResult& problem, Device device, const Options& options) {
  if (options.time_limit) return *options.time_limit;
  double seconds = seconds_for_any_step + (device.is_cuda() ? gpu_check : host_check).seconds(problem);
  if (device.is_cuda() && std::ranges::count(options.references_for(device), Device::host()) > 0)
    seconds += host_check.seconds(problem);
  if (options.saving != Saving::never) seconds += host_check.seconds({.bytes = 10 * problem.bytes});
  if (!options.times()) return seconds;

  const TimingOptions timing = options.timing();
  const std::int64_t launches =
      std::max<std::int64_t>(timing.launches.value_or(timing.min_launches), options.data.copy_count) +
      timing.warmup_launches.value_or(0);
  constexpr int turns_to_plan_timing = 8;
  const double launch = (device.is_cuda() ? gpu_launch : host_launch).seconds(problem);
  return seconds + timing.pause_seconds + turns_to_plan_timing * timing.turn_seconds +
         static_cast<double>(launches + turns_to_plan_timing) * launch;
}

double seconds_for_planning(const Options& options) { return options.time_limit.value_or(2 * seconds_for_any_step); }

double seconds_for_starting(const Options& options) {
  return std::max(options.time_limit.value_or(0), 5 * seconds_for_any_step);
}

}  // namespace stiletto::profiler
