// The operations that can be profiled: which arguments each has, and what problem they describe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/arguments.h"
#include "profiler/text.h"
#include "stiletto/planning.h"
#include "stiletto/problem.h"

namespace stiletto::profiler {

struct EpilogueOptions {
  std::string text;
  Words inputs;  // As --input has them, because their sizes follow from each problem's.
};

struct Case {
  GemmProblem problem;
  double alpha = 1, beta = 0;
  PlanOptions planning = {};  // An operation's `describe` sets the fields that are arguments.
};

struct OperationKind {
  std::string_view spellings;
  std::string_view reported_kind;  // In the CSV's column OperationKind.
  std::string_view help;
  std::string_view columns;  // Its arguments in the order of the CSV, where the first varies fastest in a sweep,
  std::string_view extras;   // and those for which cutlass_profiler has no column.
  // Also fills in what the settings leave open, so that a report shows what was run.
  Case (*describe)(Settings& settings, const EpilogueOptions& epilogue);
  bool has_product = true;  // One without runs only if it is named.

  std::string_view name() const;
  std::vector<const Argument*> arguments() const;
  bool takes(const Argument& argument) const;
};

const std::vector<OperationKind>& all_operations();

// Throws for an unknown name.
const OperationKind& operation_named(std::string_view spelling);

}  // namespace stiletto::profiler
