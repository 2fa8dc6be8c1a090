#include "profiler/race.h"

#include <algorithm>

#include "profiler/counts.h"

namespace stiletto::profiler {
namespace {

// A graph has a launch for each copy, and building one of a thousand takes longer than the rest of the race.
constexpr int max_copies = 64;
// So much work takes a millisecond, and gains nothing from what the launch before left in the cache.
constexpr std::int64_t flops_that_need_no_copies = 1'000'000'000'000;

}  // namespace

std::vector<Placing> race(std::span<const Launch> contenders, const Workload& workload, const TimingOptions& method) {
  TimingOptions brief = {.rounds = std::min(method.rounds, 3),
                         .pause_seconds = method.pause_seconds / 8,
                         .uses_graphs = method.uses_graphs,
                         .turn_seconds = 0.0005};
  if (method.launches) brief.launches = std::min<std::int64_t>(*method.launches, max_copies);
  const int copies =
      flops_of(workload.work()) >= flops_that_need_no_copies ? 1 : std::min(workload.copy_count(), max_copies);
  std::vector<Placing> placings;
  for (const Timing& timing : time_contenders(workload.device(), contenders, copies, brief))
    placings.push_back({placings.size(), timing.median});
  std::ranges::stable_sort(placings, {}, &Placing::seconds);
  return placings;
}

std::vector<Placing> race(std::span<const Operation> plans, const Case& problem, const MeasurementFlags& flags) {
  const Workload workload(problem, plans.front().device(), flags.workload_options());
  std::vector<Launch> launches;
  for (const Operation& plan : plans) launches.push_back(launch_of(plan, workload));
  return race(launches, workload, flags.timing());
}

}  // namespace stiletto::profiler
