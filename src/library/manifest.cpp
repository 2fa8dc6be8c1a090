#include <string>
#include <utility>

#include "library/backend.h"
#include "library/operation_state.h"
#include "problem/caller.h"
#include "stiletto/error.h"
#include "stiletto/operation.h"

namespace stiletto {

Manifest::Manifest(const GemmProblem& problem, const PlanOptions& options) {
  const PlanOptions resolved = resolve(options, problem);
  std::shared_ptr<const Lowering> lowering;
  try {
    lowering = std::make_shared<const Lowering>(problem);
  } catch (const Error& error) {
    rejections_.push_back({std::string("stiletto_") + caller_of(problem), error.what()});
    return;
  }

  Offers offers = ranked_offers(*lowering, resolved);
  for (const std::shared_ptr<const Plan>& plan : offers.plans)
    operations_.push_back(Operation(std::make_shared<const Operation::State>(lowering, resolved, plan)));
  rejections_ = std::move(offers.rejections);
}

}  // namespace stiletto
