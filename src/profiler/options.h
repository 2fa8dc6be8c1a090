// What a command line asks of the profiler. Options point into its words, which must outlive them.
#pragma once

#include <string>
#include <vector>

#include "profiler/measurement_flags.h"
#include "profiler/report_flags.h"
#include "profiler/run_flags.h"
#include "profiler/selection_flags.h"

namespace stiletto::profiler {

struct Options : SelectionFlags, MeasurementFlags, ReportFlags, RunFlags {
  Words words;
  std::vector<std::string> warnings;  // Of what the words ask in vain, and of how they were read.

  Case describe(const OperationKind& kind, Settings& settings) const;  // With all of its options for the planner.
  std::vector<Sweep> sweeps() const;
};

// Throws for any word that it cannot honour.
Options parse_command_line(const Words& words, OmittedTypes types = OmittedTypes::one);

}  // namespace stiletto::profiler
