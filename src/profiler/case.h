#pragma once

#include <complex>
#include <string>
#include <vector>

#include "profiler/text.h"
#include "stiletto/planning.h"
#include "stiletto/problem.h"

namespace stiletto::profiler {

// What one problem of a sweep runs.
struct Case {
  std::vector<GemmProblem> products;  // One, or a list of unrelated ones.
  std::complex<double> alpha = 1, beta = 0;
  PlanOptions planning = {};  // An operation's `describe` sets the fields that are arguments.
  // The sizes of the groups, if the product has Groups.
  std::vector<Shape> groups = {};
  bool b_is_a = false;                     // B is the transpose of A, in the same memory.
  std::vector<std::string> warnings = {};  // Where it is not quite what the arguments ask for.

  bool is_list() const { return products.size() > 1; }
  const GemmProblem& problem() const { return products.front(); }
  GemmProblem& problem() { return products.front(); }
};

}  // namespace stiletto::profiler
