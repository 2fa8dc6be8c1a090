#pragma once

#include <string>
#include <string_view>

#include "profiler/workload.h"

namespace stiletto::profiler {

// Writes the first copy's inputs and outputs, and what the reference expects, as .npy files. They go to a new folder in
// the current one, which is named for the kernel and the sizes. Returns its path.
std::string save_tensors(const Workload& workload, std::string_view kernel);

}  // namespace stiletto::profiler
