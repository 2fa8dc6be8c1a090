#include "profiler/tuner.h"

#include <optional>

#include "library/backend.h"
#include "library/operation_state.h"
#include "library/tuning.h"
#include "library/tuning_record.h"
#include "profiler/group_sizes.h"
#include "profiler/race.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

constexpr std::size_t finalist_count = 4;

}  // namespace

Tuner::Tuner(const Options& options) : options_(options) {
  if (!options.times() || !options.verifies() || options.explain != Explain::no ||
      options.planning.backend == Backend::reference)
    fail(Status::invalid_argument,
         "tune must verify and time an engine; leave out --mode, --explain, --backend=reference, "
         "--verification-enabled, --verification-providers and --profiling-enabled");
  if (options.races_plans())
    fail(Status::invalid_argument,
         "tune races the plans of the given sizes anyway; leave out --enable-best-kernel-for-fixed-shape and "
         "--enable-kernel-performance-search");
  device_ = tuning_device(device_of(resolve(options.planning, {})));
  stored_tuning_record(device_);
}

std::vector<Operation> Tuner::candidates(const Case& problem, const PlanRequest& request) const {
  require_one_product(problem, "tune");
  PlanOptions untuned = problem.planning;
  untuned.tuned = false;
  std::vector<Operation> chosen = {Operation(problem.problem(), untuned)};
  for (const Operation& operation : request.operations(problem.problem(), untuned, options_.plans_to_race()))
    if (operation.name() != chosen.front().name() && chosen.size() < options_.plans_to_race())
      chosen.push_back(operation);
  return chosen;
}

std::vector<Operation> Tuner::finalists(const Case& problem, const std::vector<Operation>& candidates) const {
  if (candidates.size() <= finalist_count) return candidates;
  try {
    std::vector<Operation> fastest = {candidates.front()};
    for (const auto& [position, seconds] : race(candidates, problem, options_))
      if (position != 0 && fastest.size() < finalist_count) fastest.push_back(candidates[position]);
    return fastest;
  } catch (const Error&) {
    return candidates;  // Measuring them all tells whose fault it was.
  }
}

void Tuner::pick_winner(const Case& problem, const std::vector<Operation>& finalists, ProblemResult& result) const {
  std::optional<TuningResult> best;
  double best_seconds = 0;
  for (std::size_t position = 0; position < finalists.size(); ++position) {
    const Row& row = result.rows[position];
    if (row.disposition != Disposition::passed || !row.timing || (best && row.timing->median >= best_seconds)) continue;
    best = {position, Operation::State::of(finalists[position]).plan->variant()};
    best_seconds = row.timing->median;
  }
  if (!best) return;
  best->device = device_;
  best->key = tuning_key(problem.problem(), checked(problem.planning, problem.problem()));
  if (const std::optional<Timing>& planned = result.rows.front().timing) best->gain = planned->median / best_seconds;
  result.tuning = best;
}

}  // namespace stiletto::profiler
