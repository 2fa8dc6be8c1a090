#include "library/request.h"

#include "problem/inference.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

PlanOptions on_device(Device device, PlanOptions options) {
  if (device.is_cuda()) options.gpu = device.index;
  if (options.backend == Backend::automatic) options.backend = device.is_cuda() ? Backend::cuda : Backend::cpu;
  return options;
}

Passed without_product(const Inputs& inputs, const std::vector<TensorView>& outputs) {
  if (outputs.empty())
    fail(Status::invalid_argument, "apply: outputs is empty; pass a tensor for each of the epilogue's outputs");
  static const OperandView no_operand;
  static const std::optional<TensorView> no_c;
  return {no_operand, no_operand, no_c, outputs.front(), inputs, std::span(outputs).subspan(1)};
}

}  // namespace

OneLineCall::OneLineCall(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options)
    : arguments(a, b, options.c, d, options.inputs, options.extra_outputs),
      request{.epilogue = options.epilogue,
              .fast_accumulation = options.fast_accumulation,
              .batch_invariant = options.batch_invariant,
              .options = on_device(d.device, {.backend = options.backend,
                                              .sm_limit = options.sm_limit,
                                              .pdl = options.pdl,
                                              .constant_weights = options.constant_weights,
                                              .split_k = options.split_k,
                                              .split_k_slices = options.split_k_slices,
                                              .tuned = options.tuned,
                                              .any_m = options.any_m})} {
  arguments.alpha = options.alpha;
  arguments.beta = options.beta;
}

OneLineCall::OneLineCall(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
                         const ApplyOptions& options)
    : arguments(without_product(inputs, outputs)),
      request{.epilogue = epilogue,
              .has_product = false,
              .options = on_device(arguments.d.device,
                                   {.backend = options.backend, .sm_limit = options.sm_limit, .pdl = options.pdl})} {}

GemmProblem problem_of(const Request& request, const Passed& arguments) {
  GemmProblem problem = request.has_product ? infer_problem(arguments, request.epilogue)
                                            : infer_problem_without_product(arguments, request.epilogue);
  problem.fast_accumulation = request.fast_accumulation;
  problem.batch_invariant = request.batch_invariant;
  return problem;
}

Request request_for(const GemmProblem& problem, const PlanOptions& options) {
  return {problem.epilogue, problem.has_product, problem.fast_accumulation, problem.batch_invariant, options};
}

}  // namespace stiletto
