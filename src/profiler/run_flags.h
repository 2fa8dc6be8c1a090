// The flags that say where a sweep runs, and how it survives faults.
#pragma once

#include <optional>
#include <vector>

namespace stiletto::profiler {

struct RunFlags {
  std::vector<int> devices;
  std::optional<double> time_limit;  // In seconds; infinite for none.
  bool resumes = false, in_process = false, demands_match = false;
};

}  // namespace stiletto::profiler
