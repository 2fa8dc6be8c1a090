#include "profiler/race.h"

#include <algorithm>
#include <numeric>

#include "profiler/counts.h"

namespace stiletto::profiler {
namespace {

// A graph has a launch for each copy, and building one of a thousand takes longer than the rest of the race.
constexpr int max_copies = 64;
// So much work takes a millisecond, and gains nothing from what the launch before left in the cache.
constexpr std::int64_t flops_that_need_no_copies = 1'000'000'000'000;

}  // namespace

std::vector<std::size_t> race(std::span<const Launch> contenders, const Workload& workload,
                              const TimingOptions& method) {
  std::vector<std::size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  if (contenders.size() < 2) return order;

  TimingOptions brief = {
      .rounds = std::min(method.rounds, 3), .pause_seconds = method.pause_seconds / 8, .turn_seconds = 0.0005};
  if (method.launches) brief.launches = std::min<std::int64_t>(*method.launches, max_copies);
  const int copies =
      flops_of(workload.work()) >= flops_that_need_no_copies ? 1 : std::min(workload.copy_count(), max_copies);
  const std::vector<Timing> timings = time_contenders(workload.device(), contenders, copies, brief);
  std::ranges::stable_sort(order, {}, [&](std::size_t position) { return timings[position].median; });
  return order;
}

}  // namespace stiletto::profiler
