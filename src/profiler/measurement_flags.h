// The flags for data, verification and timing.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "peers/peer.h"
#include "profiler/timing.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

enum class Mode { profile, dry_run, enumerate, trace };

enum class Saving { never, incorrect, always };

struct IterationFlags {
  std::optional<std::int64_t> warmup, timed, milliseconds, minimum, pause_milliseconds, rounds;
};

struct MeasurementFlags {
  std::vector<const peers::Peer*> peers;
  Mode mode = Mode::profile;
  std::optional<std::size_t> candidate_count;
  WorkloadOptions data;
  bool verification = true, profiling = true, quick_verification = false;
  Saving saving = Saving::never;
  IterationFlags iterations;
  bool finds_best_plan = false, finds_best_size = false;

  bool launches() const { return mode == Mode::profile || mode == Mode::trace; }
  bool times() const { return mode == Mode::profile && profiling; }
  bool races_plans() const { return times() && (finds_best_plan || finds_best_size); }
  std::size_t plans_to_race() const { return candidate_count.value_or(24); }
  TimingOptions timing() const;
};

}  // namespace stiletto::profiler
