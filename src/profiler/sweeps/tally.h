#pragma once

#include <cstdint>

#include "profiler/options.h"
#include "profiler/outcome.h"
#include "profiler/sweeps/messages.h"

namespace stiletto::profiler {

// All that decides a run's exit status. What happens to a peer does not count.
struct Tally {
  bool any_ran = false, any_fault = false, any_impossible = false;
  std::int64_t skipped = 0, unmatched = 0, untimed = 0;  // Problems.
  // Of the variants so far of the current problem.
  bool has_result = false, has_match = false, has_time = false;

  void count(const Finding& finding, bool ends_problem = true);

  // Says on stderr what the rows do not show.
  Outcome conclude(const Options& options) const;
};

}  // namespace stiletto::profiler
