#include "stiletto/operation.h"

#include <algorithm>
#include <utility>

#include "library/backend.h"
#include "library/operation_state.h"
#include "library/workspace.h"

namespace stiletto {

Operation::Operation(const GemmProblem& problem, const PlanOptions& options) {
  auto lowering = std::make_shared<const Lowering>(problem);
  state_ = std::make_shared<const State>(std::move(lowering), resolve(options, problem));
}

Operation::Operation(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const GemmProblem& Operation::problem() const { return state_->lowering->problem(); }

const std::string& Operation::name() const { return state_->name; }

const KernelDescription& Operation::kernel() const { return state_->kernel; }

Backend Operation::backend() const { return state_->options.backend; }

Device Operation::device() const { return device_of(state_->options); }

std::size_t Operation::workspace_bytes() const {
  Placement placement = state_->lowering->packed();
  std::size_t most = 0;
  for (const Factors factors : state_->lowering->possible_factors()) {  // Each has a plan of its own.
    placement.factors = factors;
    most = std::max(most, state_->plan_for(placement)->workspace_bytes());
  }
  return with_slack(most);
}

std::size_t Operation::workspace_bytes(const GemmArguments& arguments) const {
  return with_slack(state_->bind(arguments).plan->workspace_bytes());
}

void Operation::prepare() const { state_->plan->prepare(); }

void Operation::run(const GemmArguments& arguments, Stream stream, Workspace workspace) const {
  state_->run(arguments, stream, workspace);
}

}  // namespace stiletto
