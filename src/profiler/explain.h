#pragma once

#include "profiler/options.h"

namespace stiletto::profiler {

// Prints how each problem would be run, and why. Launches nothing.
void explain(const Options& options);

}  // namespace stiletto::profiler
