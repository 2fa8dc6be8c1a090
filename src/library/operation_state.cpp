#include "library/operation_state.h"

#include <utility>

#include "library/backend.h"
#include "library/naming.h"
#include "runtime/fail.h"

namespace stiletto {

Operation::State::State(std::shared_ptr<const Lowering> lowered, const PlanOptions& resolved,
                        std::shared_ptr<const Plan> chosen)
    : lowering(std::move(lowered)),
      options(resolved),
      plan(std::move(chosen)),
      name(operation_name(lowering->problem(), plan->variant())),
      kernel(plan->describe()),
      packed_(lowering->packed()) {}

std::shared_ptr<const Plan> Operation::State::plan_for(const Placement& placement) const {
  if (placement == packed_) return plan;
  return other_plans_.get(placement, [&] {
    // The caller may have picked this variant from a manifest, so it is kept wherever it can serve.
    const Offers offers = offers_for(lowering->contraction(placement), options);
    const std::string variant = plan->variant();
    for (const std::shared_ptr<const Plan>& offer : offers.plans)
      if (offer->variant() == variant) return offer;
    return best_of(offers);
  });
}

Operation::State::Call Operation::State::bind(const GemmArguments& arguments, Workspace workspace) const {
  std::optional<Device> device;
  if (options.backend != Backend::reference) device = device_of(options);
  Lowering::Call call = lowering->bind(arguments, device, workspace);
  return {plan_for(call.placement), std::move(call.bindings)};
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
