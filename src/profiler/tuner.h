// Finds the fastest plan of each problem by measurement, and stores it.
#pragma once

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
  std::vector<Operation> candidates(const Case& problem) const;

  // The fastest few in a brief race.
  std::vector<Operation> finalists(const Case& problem, const std::vector<Operation>& candidates) const;

  // Stores the fastest of the finalists that were verified, and notes that in `result`, whose rows are theirs.
  void store_winner(const Case& problem, const std::vector<Operation>& finalists, ProblemResult& result);

 private:
  const Options& options_;
  std::string device_;
  double log_gain_total_ = 0;
  int gain_count_ = 0;
};

}  // namespace stiletto::profiler
