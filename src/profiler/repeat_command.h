#pragma once

#include <string>
#include <string_view>

#include "profiler/options.h"

namespace stiletto::profiler {

// A line for a POSIX shell that verifies one kernel again, on the same problem and data. `settings` are the sweep's
// own, before the operation filled them in.
std::string repeat_command(const Options& options, const OperationKind& operation, const Settings& settings,
                           std::string_view kernel);

}  // namespace stiletto::profiler
