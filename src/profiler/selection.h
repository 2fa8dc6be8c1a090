// Which operations a command line runs, and with which of its arguments and patterns.
#pragma once

#include <vector>

#include "profiler/selection_flags.h"
#include "profiler/sweep.h"
#include "profiler/test_list.h"
#include "profiler/variants.h"

namespace stiletto::profiler {

// In running order, and never none. Warns of each argument that is left out, and says how CUTLASS's names were read.
std::vector<Sweep> select_sweeps(const SelectionFlags& flags, const TestList* test_list, OmittedTypes omitted,
                                 Warnings& warnings, Warnings& readings);

}  // namespace stiletto::profiler
