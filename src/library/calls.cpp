// The one-line calls: each finds the Operation for its arguments, and runs it.
#include "library/operation_state.h"
#include "library/request.h"
#include "library/signature.h"
#include "runtime/recent.h"

namespace stiletto {
namespace {

void run(const OneLineCall& call, Stream stream) {
  constexpr int remembered_requests = 256;
  // Never destroyed, because other threads may still multiply while the process exits.
  static auto* const operations = new Recent<Signature, Operation>(remembered_requests);
  const Operation operation = operations->get(signature_of(call.request, call.arguments), [&] {
    return Operation(problem_of(call.request, call.arguments), call.request.options);
  });
  Operation::State::of(operation).run(call.arguments, stream);
}

}  // namespace

void gemm(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options) {
  run({a, b, d, options}, options.stream);
}

void apply(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
           const ApplyOptions& options) {
  run({epilogue, inputs, outputs, options}, options.stream);
}

}  // namespace stiletto
