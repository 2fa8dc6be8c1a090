// The reports that open_reports puts together. Each keeps a reference to `options`, and opens its file at once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

std::unique_ptr<Report> make_table_report(const Options& options);
std::unique_ptr<Report> make_block_report(const Options& options);
std::unique_ptr<Report> make_json_report(const Options& options);
std::unique_ptr<Report> make_page_report(const Options& options);

// These have a file for each operation, and pass over the results of others.
std::string csv_path_for(std::string_view output, const OperationKind& operation);
std::string junit_path_for(std::string_view output, const OperationKind& operation);
std::unique_ptr<Report> make_csv_report(const Options& options, const OperationKind& operation,
                                        std::optional<std::int64_t> resumed_mark);
std::unique_ptr<Report> make_junit_report(const Options& options, const OperationKind& operation);

// Throws if the file that --append adds to has another header.
void check_csv_header(const Options& options, const OperationKind& operation);

}  // namespace stiletto::profiler
