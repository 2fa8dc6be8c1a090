// How a run went as a whole.
#pragma once

#include "profiler/results.h"

namespace stiletto::profiler {

enum class Outcome { success, failure, nothing_ran };

// What happens to a peer does not count.
class Tally {
 public:
  void count(const Row& row) {
    if (!row.is_ours()) return;
    any_ran_ |= row.ran_well() || row.disposition == Disposition::not_run;
    any_fault_ |= row.disposition == Disposition::incorrect || row.disposition == Disposition::failed;
    any_impossible_ |= row.disposition == Disposition::out_of_memory || row.disposition == Disposition::invalid_problem;
  }

  void count_invalid_problem() { any_impossible_ = true; }

  Outcome outcome() const {
    if (any_fault_) return Outcome::failure;
    if (!any_ran_) return Outcome::nothing_ran;
    return any_impossible_ ? Outcome::failure : Outcome::success;
  }

 private:
  bool any_ran_ = false, any_fault_ = false, any_impossible_ = false;
};

}  // namespace stiletto::profiler
