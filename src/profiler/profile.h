#pragma once

#include "profiler/outcome.h"
#include "profiler/text.h"

namespace stiletto::profiler {

// Does what the flags ask, with the table on stdout and complaints on stderr. Throws for bad usage, and for a fault
// that is not one problem's, such as a missing driver.
Outcome profile(const Words& words);

// The same for the fastest few plans of each problem, of which it stores the best.
Outcome tune(const Words& words);

}  // namespace stiletto::profiler
