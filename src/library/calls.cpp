// The one-line calls: each finds the Operation for its arguments, and runs it.
#include "library/operation_state.h"
#include "library/recent.h"
#include "library/signature.h"
#include "problem/inference.h"
#include "runtime/fail.h"
#include "stiletto/apply.h"
#include "stiletto/gemm.h"

namespace stiletto {
namespace {

Operation plan(const Request& request, const Passed& arguments) {
  GemmProblem problem = request.has_product ? infer_problem(arguments, request.epilogue)
                                            : infer_problem_without_product(arguments, request.epilogue);
  problem.fast_accumulation = request.fast_accumulation;
  problem.batch_invariant = request.batch_invariant;
  return Operation(problem, request.options);
}

void call(Request request, const Passed& arguments, Stream stream) {
  const Device device = arguments.d.device;
  if (device.is_cuda()) request.options.gpu = device.index;
  if (request.options.backend == Backend::automatic)
    request.options.backend = device.is_cuda() ? Backend::cuda : Backend::cpu;

  constexpr int remembered_requests = 256;
  // Never destroyed, because other threads may still multiply while the process exits.
  static auto* const operations = new Recent<Signature, Operation>(remembered_requests);
  const Operation operation =
      operations->get(signature_of(request, arguments), [&] { return plan(request, arguments); });
  Operation::State::of(operation).run(arguments, stream);
}

}  // namespace

void gemm(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options) {
  Passed arguments(a, b, options.c, d, options.inputs, options.extra_outputs);
  arguments.alpha = options.alpha;
  arguments.beta = options.beta;
  call({.epilogue = options.epilogue,
        .fast_accumulation = options.fast_accumulation,
        .batch_invariant = options.batch_invariant,
        .options = {.backend = options.backend,
                    .sm_limit = options.sm_limit,
                    .pdl = options.pdl,
                    .constant_weights = options.constant_weights,
                    .split_k = options.split_k,
                    .split_k_slices = options.split_k_slices,
                    .tuned = options.tuned,
                    .any_m = options.any_m}},
       arguments, options.stream);
}

void apply(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
           const ApplyOptions& options) {
  if (outputs.empty())
    fail(Status::invalid_argument, "apply: outputs is empty; pass a tensor for each of the epilogue's outputs");
  static const OperandView no_operand;
  call({.epilogue = epilogue,
        .has_product = false,
        .options = {.backend = options.backend, .sm_limit = options.sm_limit, .pdl = options.pdl}},
       {no_operand, no_operand, std::nullopt, outputs.front(), inputs, std::span(outputs).subspan(1)}, options.stream);
}

}  // namespace stiletto
