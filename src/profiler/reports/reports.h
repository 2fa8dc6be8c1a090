// All that a run shows and writes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

// Every file that the flags name, the CSV files first.
std::vector<std::string> report_paths(const Options& options);

// The size of each file that --append adds to, by operation.
using AppendMarks = std::map<std::string, std::int64_t>;
AppendMarks append_marks(const Options& options);

// Stdout, the files and the progress bar as one report, which keeps a reference to `options`. If a file cannot be used,
// it throws before it has changed any.
//
// A run that resumes passes the marks from before its first row, and adds its earlier results again. Files are then
// written anew; one that is appended to gets only the rows that it lacks.
std::unique_ptr<Report> open_reports(const Options& options, const AppendMarks* resumed = nullptr);

// For --print-kernel-before-running; nothing without it.
void announce_kernel(const Options& options, std::string_view name);

}  // namespace stiletto::profiler
