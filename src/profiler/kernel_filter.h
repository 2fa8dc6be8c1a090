#pragma once

#include <string_view>
#include <vector>

#include "profiler/text.h"
#include "stiletto/operation.h"

namespace stiletto::profiler {

// A pattern is cut at each '*', and matches a name in which the pieces occur in order, anywhere.
struct KernelFilter {
  Words wanted, ignored;

  bool passes(std::string_view name) const;
};

// Without patterns the planner's choice, and otherwise every operation that passes. Throws Status::not_supported, with
// the condition that failed, rather than return none.
std::vector<Operation> select_operations(const GemmProblem& problem, const PlanOptions& options,
                                         const KernelFilter& filter);

}  // namespace stiletto::profiler
