#include "stiletto/gemm.h"

#include "library/recent.h"
#include "problem/inference.h"
#include "stiletto/operation.h"

namespace stiletto {
namespace {

struct Request {
  GemmProblem problem;
  PlanOptions options;
  bool operator==(const Request&) const = default;
};

Operation operation_for(const Request& request) {
  constexpr int remembered_requests = 256;
  // Never destroyed, because other threads may still multiply while the process exits.
  static auto* const operations = new Recent<Request, Operation>(remembered_requests);
  return operations->get(request, [&] { return Operation(request.problem, request.options); });
}

PlanOptions plan_options_of(const GemmOptions& options, Device device) {
  PlanOptions chosen{.backend = options.backend,
                     .gpu = device.is_cuda() ? device.index : 0,
                     .sm_limit = options.sm_limit,
                     .pdl = options.pdl,
                     .constant_weights = options.constant_weights,
                     .split_k = options.split_k,
                     .split_k_slices = options.split_k_slices,
                     .tuned = options.tuned,
                     .any_m = options.any_m};
  if (chosen.backend == Backend::automatic) chosen.backend = device.is_cuda() ? Backend::cuda : Backend::cpu;
  return chosen;
}

}  // namespace

void gemm(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options) {
  const GemmArguments arguments{a, b, options.c, d, options.alpha, options.beta, options.inputs};
  Request request{infer_problem(arguments), plan_options_of(options, d.device)};
  request.problem.epilogue = options.epilogue;
  request.problem.fast_accumulation = options.fast_accumulation;
  request.problem.batch_invariant = options.batch_invariant;
  operation_for(request).run(arguments, options.stream);
}

}  // namespace stiletto
