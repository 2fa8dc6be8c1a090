// Finds the fastest plan of each problem by measurement.
#pragma once

#include <string>
#include <vector>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

// In every list of operations or rows here, the planner's choice comes first.
class Tuner {
 public:
  // Throws for options under which nothing could be stored, and if the device's record cannot be read.
  explicit Tuner(const Options& options);

  // The best predicted of those that pass the filter.
  std::vector<Operation> candidates(const Case& problem, const PlanRequest& request) const;

  // The fastest few in a brief race.
  std::vector<Operation> finalists(const Case& problem, const std::vector<Operation>& candidates) const;

  // Notes in `result`, whose rows are the finalists', the fastest of them that was verified, and how to store it.
  void pick_winner(const Case& problem, const std::vector<Operation>& finalists, ProblemResult& result) const;

 private:
  const Options& options_;
  std::string device_;
};

}  // namespace stiletto::profiler
