// --save-workspace.
#pragma once

#include <cstdint>

#include "profiler/results.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

// What the names of a problem's files need besides the kernel's.
struct ProblemLabel {
  std::int64_t number = 1;
  bool is_grouped = false;
};

// Writes the first copy's inputs and outputs, and what the reference on `reference_device` expects, in the current
// folder: as cutlass_profiler's text files, and whole as .npy files in a new folder. Enters their names in `row`.
// `is_evidence` chooses the names that cutlass_profiler gives the files of a wrong result.
void save_tensors(const Workload& workload, Device reference_device, const ProblemLabel& label, bool is_evidence,
                  Row& row);

}  // namespace stiletto::profiler
