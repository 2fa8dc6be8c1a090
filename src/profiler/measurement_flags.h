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

  bool launches() const { return mode == Mode::profile || mode == Mode::trace; }
  bool times() const { return mode == Mode::profile && profiling; }
  TimingOptions timing() const;
};

}  // namespace stiletto::profiler
