// Verifies and times the kernels of one problem.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profiler/options.h"
#include "profiler/results.h"
#include "profiler/saved_tensors.h"

namespace stiletto::profiler {

struct OurKernel {
  std::string name;
  KernelDescription description;
  Device device;
  std::function<Launch(const Workload&)> bind;
};

OurKernel kernel_of(const Operation& operation);

// A list has one plan, which is named for its largest product.
OurKernel kernel_of_list(const Case& list);

// Called before each step of one contender, with its row's position if all peers are available, and with nothing before
// work that they share. No earlier work is then under way, so a crash or a hang can be blamed on one row.
using StepListener = std::function<void(std::optional<std::size_t> contender)>;

// A row for each kernel, then one for each peer. A fault costs the rows that it touches and is not thrown, except that
// Status::unavailable for our own kernels is. A peer that is unavailable gets no row, but a warning.
std::vector<Row> measure(const Case& problem, std::span<const OurKernel> kernels, const Options& options,
                         const std::function<void(const std::string&)>& warn, const StepListener& begins = {},
                         const ProblemLabel& label = {});

}  // namespace stiletto::profiler
