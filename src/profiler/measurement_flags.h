// The flags for data, verification and timing.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "peers/peer.h"
#include "profiler/timing.h"
#include "profiler/workload.h"
#include "stiletto/compare.h"

namespace stiletto::profiler {

enum class Mode { profile, dry_run, enumerate, trace };

enum class Saving { never, incorrect, always };

struct IterationFlags {
  std::optional<std::int64_t> warmup, timed, milliseconds, minimum, pause_milliseconds, rounds;
};

struct References {
  bool on_device = false, on_host = false;
};

struct MeasurementFlags {
  std::vector<const peers::Peer*> peers;
  std::optional<bool> providers_include_ours;
  Mode mode = Mode::profile;

  WorkloadOptions data;  // As given; see workload_options().
  bool initialization = true;

  bool verification = true, quick_verification = false, demands_verification = false;
  std::optional<References> references;
  std::optional<Tolerance> tolerance;
  Saving saving = Saving::never;

  bool profiling = true, uses_graphs = true, demands_timing = false;
  IterationFlags iterations;
  bool finds_best_plan = false, finds_best_size = false;
  std::optional<std::size_t> candidate_count;

  bool launches() const { return mode == Mode::profile || mode == Mode::trace; }
  bool verifies() const { return verification && (!references || references->on_device || references->on_host); }
  bool times() const { return mode == Mode::profile && profiling; }
  bool races_plans() const { return times() && (finds_best_plan || finds_best_size); }
  std::size_t plans_to_race() const { return candidate_count.value_or(24); }

  WorkloadOptions workload_options() const;
  std::vector<Device> references_for(Device device) const;  // Where float64 is computed for a result on `device`.
  TimingOptions timing() const;
};

}  // namespace stiletto::profiler
