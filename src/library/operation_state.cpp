#include "library/operation_state.h"

#include <utility>

#include "library/backend.h"
#include "library/naming.h"
#include "library/workspace.h"
#include "reference/verify.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

namespace stiletto {
namespace {

// For other strides. The caller may have picked `plan` from a manifest, so its variant is kept wherever it can serve.
std::shared_ptr<const Plan> same_variant_or_best(const Offers& offers, const Plan& plan) {
  const std::string variant = plan.variant();
  for (const std::shared_ptr<const Plan>& offer : offers.plans)
    if (offer->variant() == variant) return offer;
  return best_of(offers);
}

// The reference follows only the default stream, so what the caller queued must be done before it starts.
void run_reference(const GemmProblem& problem, const Passed& arguments, Stream stream) {
  const auto wait_for = [&](const TensorView& view) { synchronize(view.device, stream); };
  arguments.for_each_source(wait_for);
  for (std::size_t output = 0; output < arguments.output_count(); ++output) wait_for(arguments.output(output));
  reference::gemm(problem, arguments.copy());
}

}  // namespace

Operation::State::State(std::shared_ptr<const Lowering> lowered, const PlanOptions& resolved,
                        std::shared_ptr<const Plan> chosen, const GpuProperties* card)
    : lowering(std::move(lowered)),
      options(resolved),
      plan(chosen ? std::move(chosen) : best_of(ranked_offers(*lowering, options, card))),
      name(operation_name(lowering->problem(), plan->variant())),
      kernel(plan->describe()),
      card_(card),
      packed_(lowering->packed()) {}

std::shared_ptr<const Plan> Operation::State::plan_for(const Placement& placement) const {
  if (placement == packed_) return plan;
  return other_plans_.get(
      placement, [&] { return same_variant_or_best(offers_for(*lowering, placement, options, card_), *plan); });
}

Operation::State::Call Operation::State::bind(const Passed& arguments, Workspace workspace) const {
  std::optional<Device> device;
  if (options.backend != Backend::reference && card_ == nullptr) device = device_of(options);
  Lowering::Call call = lowering->bind(arguments, device, workspace);
  return {plan_for(call.placement), std::move(call.bindings)};
}

void Operation::State::run(const Passed& arguments, Stream stream, Workspace workspace) const {
  const Call call = bind(arguments, workspace);
  if (options.backend == Backend::reference) {
    run_reference(lowering->problem(), arguments, stream);
  } else {
    run(*call.plan, call.bindings, stream, workspace);
  }
}

void Operation::State::run(const Plan& chosen, const Bindings& bindings, Stream stream, Workspace workspace) const {
  with_workspace(workspace, chosen.workspace_bytes(), device_of(options), stream,
                 [&](void* start) { chosen.run(bindings, start, stream); });
}

std::shared_ptr<const Plan> best_of(const Offers& offers) {
  if (!offers.plans.empty()) return offers.plans.front();
  std::string reasons;
  for (const Rejection& rejection : offers.rejections)
    reasons += fmt::format("\n  {}: {}", rejection.name, rejection.reason);
  fail(Status::not_supported, "gemm: no kernel of this back end can serve the problem; try another back end{}",
       reasons);
}

}  // namespace stiletto
