// Keeps those who brought a worker down out of the next try at their problem, and gives them their rows.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "profiler/planned_problem.h"
#include "profiler/sweeps/messages.h"

namespace stiletto::profiler {

class Casualties {
 public:
  // Takes them out of `planned` and `peers`. One without a name stands for all that are left.
  Casualties(std::span<const Casualty> casualties, PlannedProblem& planned, std::vector<const peers::Peer*>& peers);

  // Puts their rows, and their operations, back where they were.
  void add_rows(PlannedProblem& planned) const;

 private:
  struct Withdrawn {
    std::size_t place;  // Among our kernels.
    Row row;
    std::optional<Operation> operation = {};
  };

  std::vector<Withdrawn> ours_;  // The last one comes first.
  std::vector<Row> peers_;
};

}  // namespace stiletto::profiler
