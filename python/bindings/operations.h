#pragma once

#include <memory>

#include "stiletto/arguments.h"
#include "stiletto/planning.h"
#include "stiletto/problem.h"

namespace stiletto::python {

// What a call would plan. Python gets one from `request_of`, and can hand it to any function of the module. Its back
// end stays `automatic` if the call's arrays were placeholders.
struct PlanRequest {
  GemmProblem problem;
  PlanOptions options;
  std::shared_ptr<const GemmArguments> example = {};  // The call's views, whose memory may be gone.
};

}  // namespace stiletto::python
