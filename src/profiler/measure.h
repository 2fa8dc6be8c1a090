// Verifies and times the kernels of one problem.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

struct OurKernel {
  std::string name;
  KernelDescription description;
  Device device;
  std::function<Launch(const Workload&)> bind;
};

OurKernel kernel_of(const Operation& operation);

// A list has one plan, which is named for its largest product. Throws Status::not_supported unless that name passes.
OurKernel kernel_of_list(const Case& list, const KernelFilter& filter);

// A row for each kernel, then one for each peer. A fault costs the rows that it touches and is not thrown, except that
// Status::unavailable for our own kernels is. A peer that is unavailable gets no row, but a warning.
std::vector<Row> measure(const Case& problem, std::span<const OurKernel> kernels, const Options& options,
                         const std::function<void(const std::string&)>& warn);

}  // namespace stiletto::profiler
