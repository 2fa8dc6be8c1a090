// Hands out the problems of a job, and puts what comes back in order.
#pragma once

#include "profiler/outcome.h"
#include "profiler/sweeps/job.h"

namespace stiletto::profiler {

// On one GPU, on those of --devices, or on the ranks that a launcher started. Ranks other than 0 only serve, and
// return success. After Ctrl-C it finishes the reports and does not return.
Outcome run_job(const Job& job);

}  // namespace stiletto::profiler
