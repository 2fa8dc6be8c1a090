#include "profiler/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <thread>

#include "runtime/integers.cuh"
#include "runtime/stream.h"

namespace stiletto::profiler {
namespace {

constexpr std::int64_t max_launches = 1'000'000;
constexpr std::int64_t max_graph_launches = 2048;  // Longer runs replay one graph many times.

using Work = std::function<void()>;

// Hides whether work is replayed from graphs and timed by events, or called and timed by the host's clock.
class Stopwatch {
 public:
  Stopwatch(Device device, int copy_count, bool uses_graphs)
      : device_(device),
        copy_count_(copy_count),
        uses_graphs_(uses_graphs && device.is_cuda()),
        stream_(device.is_cuda() ? make_stream(device.index) : nullptr) {}

  // Calls that run as they are made.
  Work calls(const Launch& launch, std::int64_t count, std::int64_t first = 0) const {
    return [&launch, count, first, copies = copy_count_, stream = stream_.get()] {
      for (std::int64_t index = first; index < first + count; ++index) launch(static_cast<int>(index % copies), stream);
    };
  }

  Work record(const Launch& launch, std::int64_t count, std::int64_t first = 0) const {
    if (!uses_graphs_ || count == 0) return calls(launch, count, first);
    const std::int64_t length = std::min(count, round_up(max_graph_launches, copy_count_));
    const CapturedGraph graph(device_.index, stream_.get(), calls(launch, length, first));
    return [graph, stream = stream_.get(), replays = count / length, rest = record(launch, count % length, first)] {
      for (std::int64_t replay = 0; replay < replays; ++replay) graph.replay(stream);
      rest();
    };
  }

  // Ends on the last copy, so that the timed launches do not begin with copies that it left in the cache.
  Work warm_up(const Launch& launch, std::int64_t count) const {
    return record(launch, count, round_up(count, copy_count_) - count);
  }

  double seconds(const Work& work) const {
    if (device_.is_cuda()) return measure_seconds(device_.index, stream_.get(), work);
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  Device device_;
  int copy_count_;
  bool uses_graphs_;
  std::shared_ptr<CUstream_st> stream_;
};

struct Turn {
  std::int64_t launches = 0;
  Work untimed, timed;
  std::vector<double> samples;
};

// Whole passes over the copies, so that no copy comes round again early.
std::int64_t launches_to_fill_turn(double seconds_per_launch, int copy_count, const TimingOptions& options) {
  const double wanted = std::min(options.turn_seconds / std::max(seconds_per_launch, 1e-9), double{max_launches});
  const std::int64_t passes = std::llround(wanted / copy_count);
  return round_up(std::max({passes * copy_count, options.min_launches, std::int64_t{1}}), copy_count);
}

Turn plan_gpu_turn(const Stopwatch& stopwatch, const Launch& launch, int copy_count, const TimingOptions& options) {
  stopwatch.seconds(stopwatch.calls(launch, 1));  // Whatever loads lazily does so outside a capture.
  Turn turn{.launches = options.launches.value_or(copy_count)};
  turn.timed = stopwatch.record(launch, turn.launches);
  // A short trial is mostly latency, so the estimate gets a second step.
  for (int trial = 0; trial < 2 && !options.launches; ++trial) {
    turn.timed();
    const double seconds = stopwatch.seconds(turn.timed) / static_cast<double>(turn.launches);
    const std::int64_t launches = launches_to_fill_turn(seconds, copy_count, options);
    if (launches * 4 <= turn.launches * 5 && turn.launches >= options.min_launches) break;
    turn.launches = launches;
    turn.timed = stopwatch.record(launch, launches);
  }
  turn.untimed = options.warmup_launches ? stopwatch.warm_up(launch, *options.warmup_launches) : turn.timed;
  // A graph's first replay uploads it.
  if (options.uses_graphs) {
    stopwatch.seconds([&] {
      turn.timed();
      if (options.warmup_launches) turn.untimed();
    });
  }
  return turn;
}

Turn plan_host_turn(const Stopwatch& stopwatch, const Launch& launch, int copy_count, const TimingOptions& options) {
  Turn turn{.launches = options.launches.value_or(0)};
  if (!options.launches) {
    const double seconds = stopwatch.seconds(stopwatch.calls(launch, 1));
    const bool counts_are_free = options.min_launches <= 1 && !options.warmup_launches;
    if (counts_are_free && seconds >= options.host_seconds) return {.launches = 1, .samples = {seconds}};
    turn.launches = launches_to_fill_turn(seconds, copy_count, options);
  }
  turn.timed = stopwatch.calls(launch, turn.launches);
  turn.untimed = stopwatch.warm_up(launch, options.warmup_launches.value_or(0));
  return turn;
}

bool has_settled(std::vector<double> samples, double spread) {
  if (samples.size() < 3) return false;
  std::sort(samples.begin(), samples.end());
  const std::size_t middle = samples.size() / 2;
  return samples[middle + 1] - samples[middle - 1] < spread * samples[middle];
}

Timing summarise(Turn& turn) {
  std::vector<double>& samples = turn.samples;
  std::sort(samples.begin(), samples.end());
  const double median = (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
  return {median, samples.front(), samples.back(), turn.launches, static_cast<int>(samples.size())};
}

}  // namespace

std::vector<Timing> time_contenders(Device device, std::span<const Launch> contenders, int copy_count,
                                    const TimingOptions& options, const std::function<void(std::size_t)>& begins) {
  const Stopwatch stopwatch(device, copy_count, options.uses_graphs);
  std::vector<Turn> turns;
  for (const Launch& launch : contenders) {
    if (begins) begins(turns.size());
    turns.push_back((device.is_cuda() ? plan_gpu_turn : plan_host_turn)(stopwatch, launch, copy_count, options));
  }

  std::vector<double> spent(turns.size());
  for (int round = 0; round < options.rounds; ++round) {
    if (turns.size() == 1 && has_settled(turns.front().samples, options.settled_spread)) break;
    for (std::size_t index = 0; index < turns.size(); ++index) {
      Turn& turn = turns[index];
      if (!turn.timed || (!device.is_cuda() && spent[index] > options.host_seconds)) continue;
      if (begins) begins(index);
      if (device.is_cuda() || options.pauses_on_host)
        std::this_thread::sleep_for(std::chrono::duration<double>(options.pause_seconds));
      turn.untimed();
      const double seconds = stopwatch.seconds(turn.timed);
      turn.samples.push_back(seconds / static_cast<double>(turn.launches));
      spent[index] += seconds;
    }
  }

  std::vector<Timing> timings(turns.size());
  std::transform(turns.begin(), turns.end(), timings.begin(), summarise);
  return timings;
}

}  // namespace stiletto::profiler
