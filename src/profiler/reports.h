#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

// The files that --output and --junit-output name for one operation.
std::string csv_path_for(std::string_view output, const OperationKind& operation);
std::string junit_path_for(std::string_view output, const OperationKind& operation);

// Each keeps a reference to `options`. Those that write files open them at once, and throw if they cannot.
std::unique_ptr<Report> make_table_report(const Options& options);
std::unique_ptr<Report> make_csv_report(const Options& options, const OperationKind& operation);
std::unique_ptr<Report> make_junit_report(const Options& options, const OperationKind& operation);
std::unique_ptr<Report> make_json_report(const Options& options);

}  // namespace stiletto::profiler
