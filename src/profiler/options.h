// What a command line asks of the profiler. Options point into its words, which must outlive them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "profiler/measurement_flags.h"
#include "profiler/report_flags.h"
#include "profiler/run_flags.h"
#include "profiler/selection_flags.h"
#include "profiler/variants.h"

namespace stiletto::profiler {

struct TestList;

struct Options : SelectionFlags, MeasurementFlags, ReportFlags, RunFlags {
  Words words;
  std::vector<std::string> warnings;  // Of what the words ask in vain, and of how they were read.

  Case describe(const OperationKind& kind, Settings& settings) const;  // With all of its options for the planner.
  const std::vector<Sweep>& sweeps() const { return selected; }

  std::shared_ptr<const TestList> test_list;
  std::vector<Sweep> selected;  // In running order. Empty only for --help and --version.
};

// Throws for any word that it cannot read.
Options parse_command_line(const Words& words, OmittedTypes types = OmittedTypes::one);

}  // namespace stiletto::profiler
