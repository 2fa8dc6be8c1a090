#include "profiler/run_flags.h"

#include "profiler/flags.h"

namespace stiletto::profiler {

std::span<const Flag> run_flags() { return {}; }

void check_run_flags(const Options& /*options*/) {}

}  // namespace stiletto::profiler
