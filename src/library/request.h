#pragma once

#include <string_view>

#include "problem/inference.h"
#include "problem/passed.h"
#include "stiletto/apply.h"
#include "stiletto/gemm.h"
#include "stiletto/problem.h"

namespace stiletto {

// What a one-line call asks for, besides its arguments.
struct Request {
  std::string_view epilogue;
  bool has_product = true;
  Stated stated = {};
  PlanOptions options = {};
};

// A call of `gemm` or `apply` in the form that both share. It refers to what they were passed.
struct OneLineCall {
  OneLineCall(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options);
  OneLineCall(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
              const ApplyOptions& options);

  Passed arguments;
  Request request;  // Its back end is not `automatic`.
};

// With the back end that serves `device`, if the options leave that open.
PlanOptions on_device(Device device, PlanOptions options);
Request request_for(const GemmOptions& options, Device device);  // It refers to their text.

GemmProblem problem_of(const Request& request, const Passed& arguments);
Request request_for(const GemmProblem& problem, const PlanOptions& options);  // It refers to the problem's text.

}  // namespace stiletto
