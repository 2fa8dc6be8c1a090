// The arguments that describe a kernel and not a problem. Each is a column of every report, and as a flag selects
// plans.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "profiler/settings.h"
#include "stiletto/planning.h"

namespace stiletto::profiler {

// In the order of the CSV, where `accum` follows the first.
std::span<const Argument> tile_arguments();
bool is_tile_argument(const Argument& argument);

// What `kernel` has in that argument's column. The problem's settings tell whether its tensor cores are sparse ones.
std::string tile_value(const Argument& argument, const KernelDescription& kernel, const Settings& settings);

// False for those that select nothing in cutlass_profiler either.
bool selects_plans(const Argument& argument);

}  // namespace stiletto::profiler
