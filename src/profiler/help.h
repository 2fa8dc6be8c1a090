#pragma once

#include <string>

#include "profiler/operations.h"

namespace stiletto::profiler {

// The line of one flag. A switch has no placeholder.
std::string help_entry(std::string_view name, std::string_view placeholder, std::string_view help);

// For one operation, or for all if it is null.
std::string help_text(const OperationKind* operation);

std::string_view tuning_help_text();

// "stiletto 1.2.3"
std::string_view version_text();

}  // namespace stiletto::profiler
