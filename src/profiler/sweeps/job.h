// What a command line asks to be done. Every process of a run has the same job, so a position names a problem.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "profiler/options.h"
#include "profiler/planned_problem.h"

namespace stiletto::profiler {

struct Job {
  const Options& options;
  bool tunes = false;
  std::function<PlannedProblem(const Options&, const Sweep&, std::int64_t, Tuner*)> plan =
      [](const Options& seated, const Sweep& sweep, std::int64_t index, Tuner* tuner) {
        return plan_problem(seated, sweep, index, tuner);
      };
  std::vector<Sweep> sweeps = options.sweeps();

  // Positions run through the sweeps one after another, from 0.
  std::int64_t size() const;
  std::pair<const Sweep&, std::int64_t> locate(std::int64_t position) const;
  bool ends_problem(std::int64_t position) const;            // Each variant of a problem has a position.
  std::string name_of_problem(std::int64_t position) const;  // "gemm problem 3"

  // Its command and flags, but for those that only say where and how patiently it runs. A flag that names an input
  // file ends in a digest of that file.
  std::vector<std::string> identity() const;
};

}  // namespace stiletto::profiler
