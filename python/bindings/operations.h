#pragma once

#include "stiletto/planning.h"
#include "stiletto/problem.h"

namespace stiletto::python {

// What a call would plan. Python gets one from `request_of`, and can hand it to any function of the module. Its back
// end stays `automatic` if the call's arrays were placeholders.
struct PlanRequest {
  GemmProblem problem;
  PlanOptions options;
};

}  // namespace stiletto::python
