// Fair times for contenders that do the same work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "stiletto/device.h"

namespace stiletto::profiler {

// Queues one run on one copy of the tensors; on the host, does it. After its first call it must be fit for capture.
using Launch = std::function<void(int copy, Stream stream)>;

// The contenders take turns, so that clocks and temperature treat all alike. On a GPU a turn is a pause, an untimed
// replay of a CUDA graph, and a timed one straight after: without the untimed one, launch latency would be counted.
struct TimingOptions {
  int rounds = 9;
  // A contender without rivals stops after three rounds or more, once the times beside the median differ by less than
  // this share of it.
  double settled_spread = 0;
  double pause_seconds = 0.015;
  bool pauses_on_host = false;
  bool uses_graphs = true;
  double turn_seconds = 0.002;  // The timed launches take about this long, unless their number is given.
  std::int64_t min_launches = 1;
  std::optional<std::int64_t> launches = {};
  std::optional<std::int64_t> warmup_launches = {};  // By default as many as are timed on a GPU, and none on the host.
  double host_seconds = 1;                           // The host starts no further round after this long per contender.
};

// Seconds per launch, over the rounds.
struct Timing {
  double median = 0, fastest = 0, slowest = 0;
  std::int64_t launches = 0;  // In each round.
  int rounds = 0;
};

// One result per contender. Successive launches rotate through `copy_count` copies. `begins` is told whose step
// comes next, when no work is under way.
std::vector<Timing> time_contenders(Device device, std::span<const Launch> contenders, int copy_count,
                                    const TimingOptions& options = {},
                                    const std::function<void(std::size_t contender)>& begins = {});

}  // namespace stiletto::profiler
