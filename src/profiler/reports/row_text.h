// A row in cutlass_profiler's words and units, for its CSV, its stdout and its JUnit files.
#pragma once

#include <string>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

// Scripts look for the name that they asked for, so it leads ours: "asked=>kernel".
std::string reported_name(const Row& row);

// Each ends its line.
std::string csv_header(const Options& options, const OperationKind& operation);
std::string csv_line(const Options& options, const ProblemResult& result, const Row& row);

inline constexpr std::string_view block_rule = "=============================\n";

// Lines of "Label: value", after the rule.
std::string readable_block(const Options& options, const ProblemResult& result, const Row& row);

// Rises in the order that the sorting flags ask for. Without them it is the same for all rows.
double sort_key(const Options& options, const ProblemResult& result, const Row& row);

}  // namespace stiletto::profiler
