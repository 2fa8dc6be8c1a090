#pragma once

#include <memory>
#include <string>

#include "problem/lowering.h"
#include "problem/plan.h"
#include "runtime/device.h"
#include "runtime/recent.h"
#include "stiletto/operation.h"

namespace stiletto {

// What the copies of one Operation share.
class Operation::State {
 public:
  // A checked call, and the plan that serves it.
  struct Call {
    std::shared_ptr<const Plan> plan;
    Bindings bindings;
  };

  // The options are resolved, and the plan is one for the packed placement; or null, for the best. With a card, which
  // need not be there and must outlive it, it only plans.
  State(std::shared_ptr<const Lowering> lowered, const PlanOptions& resolved,
        std::shared_ptr<const Plan> chosen = nullptr, const GpuProperties* card = nullptr);

  static const State& of(const Operation& operation) { return *operation.state_; }

  std::shared_ptr<const Plan> plan_for(const Placement& placement) const;
  Call bind(const Passed& arguments, Workspace workspace = {}) const;
  void run(const Passed& arguments, Stream stream, Workspace workspace = {}) const;
  void run(const Plan& chosen, const Bindings& bindings, Stream stream, Workspace workspace) const;

  const std::shared_ptr<const Lowering> lowering;
  const PlanOptions options;
  const std::shared_ptr<const Plan> plan;
  const std::string name;
  const KernelDescription kernel;

 private:
  static constexpr int remembered_placements = 32;

  const GpuProperties* const card_;
  const Placement packed_;
  mutable Recent<Placement, std::shared_ptr<const Plan>> other_plans_{remembered_placements};
};

// The first of the plans. Throws Status::not_supported, with the reason of each rejection, if there is none.
std::shared_ptr<const Plan> best_of(const Offers& offers);

}  // namespace stiletto
