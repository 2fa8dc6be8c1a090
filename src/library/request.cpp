#include "library/request.h"

#include "runtime/fail.h"

namespace stiletto {
namespace {

Passed without_product(const Inputs& inputs, const std::vector<TensorView>& outputs) {
  if (outputs.empty())
    fail(Status::invalid_argument, "apply: outputs is empty; pass a tensor for each of the epilogue's outputs");
  return {inputs, outputs};
}

}  // namespace

PlanOptions on_device(Device device, PlanOptions options) {
  if (device.is_cuda()) options.gpu = device.index;
  if (options.backend == Backend::automatic) options.backend = device.is_cuda() ? Backend::cuda : Backend::cpu;
  return options;
}

Request request_for(const GemmOptions& options, Device device) {
  return {.epilogue = options.epilogue,
          .stated = {options.fast_accumulation, options.batch_invariant, options.math, options.d_form,
                     options.adds_transpose, options.grouping, options.group_multiple, options.expected_rows},
          .options = on_device(device, {.backend = options.backend,
                                        .sm_limit = options.sm_limit,
                                        .pdl = options.pdl,
                                        .constant_weights = options.constant_weights,
                                        .split_k = options.split_k,
                                        .split_k_slices = options.split_k_slices,
                                        .tuned = options.tuned,
                                        .any_m = options.any_m})};
}

OneLineCall::OneLineCall(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options)
    : arguments(a, b, d, options), request(request_for(options, d.device)) {}

OneLineCall::OneLineCall(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
                         const ApplyOptions& options)
    : arguments(without_product(inputs, outputs)),
      request{.epilogue = epilogue,
              .has_product = false,
              .options = on_device(arguments.d.device,
                                   {.backend = options.backend, .sm_limit = options.sm_limit, .pdl = options.pdl})} {}

GemmProblem problem_of(const Request& request, const Passed& arguments) {
  return request.has_product ? infer_problem(arguments, request.epilogue, request.stated)
                             : infer_problem_without_product(arguments, request.epilogue);
}

Request request_for(const GemmProblem& problem, const PlanOptions& options) {
  const Groups groups = problem.groups.value_or(Groups{});
  Request request = {problem.epilogue,
                     problem.has_product,
                     {problem.fast_accumulation, problem.batch_invariant, problem.math, problem.d.form,
                      problem.adds_transpose, groups.kind, groups.multiple, groups.expected_rows},
                     options};
  if (problem.convolution) {
    request.stated.conv_kind = problem.convolution->kind;
    request.stated.window = problem.convolution->window;
  }
  return request;
}

}  // namespace stiletto
