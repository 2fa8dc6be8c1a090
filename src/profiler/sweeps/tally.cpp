#include "profiler/sweeps/tally.h"

#include <fmt/core.h>

#include <utility>

#include "profiler/reports/terminal.h"

namespace stiletto::profiler {

void Tally::count(const Finding& finding, bool ends_problem) {
  has_result |= finding.result.has_value();
  has_match |= finding.obstacle != Finding::Obstacle::no_kernel;
  if (finding.result) {
    for (const Row& row : finding.result->rows) {
      if (!row.is_ours()) continue;
      const Disposition end = row.disposition;
      any_ran |= row.ran_well() || end == Disposition::not_run;
      any_fault |= end == Disposition::incorrect || end == Disposition::failed;
      any_impossible |= end == Disposition::out_of_memory || end == Disposition::invalid_problem;
      has_time |= row.timing.has_value();
    }
  } else {
    any_impossible |= finding.obstacle == Finding::Obstacle::invalid_problem;
    any_fault |= finding.obstacle == Finding::Obstacle::fault;
  }
  if (!ends_problem) return;
  if (!std::exchange(has_result, false)) ++skipped;
  if (!std::exchange(has_match, false)) ++unmatched;
  if (!std::exchange(has_time, false)) ++untimed;
}

Outcome Tally::conclude(const Options& options) const {
  if (skipped > 1) tell(fmt::format("{} problems were not run", skipped));
  bool is_failure = any_fault || (any_ran && any_impossible);
  const auto trip = [&](std::string_view flag, std::int64_t problems, std::string_view lack) {
    if (problems == 0) return;
    tell(fmt::format("--{}: {} problem{} {}", flag, problems, problems == 1 ? "" : "s", lack));
    is_failure = true;
  };
  if (options.demands_match) trip("error-on-no-match", unmatched, "matched no kernel");
  if (options.demands_timing && options.times()) trip("error-if-nothing-is-profiled", untimed, "timed no kernel");
  if (is_failure) return Outcome::failure;
  return any_ran ? Outcome::success : Outcome::nothing_ran;
}

}  // namespace stiletto::profiler
