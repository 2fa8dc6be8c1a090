#include "gpu/planner.h"

#include <fmt/core.h>

#include "gpu/hopper_planner.h"
#include "gpu/portable/planner.h"
#include "gpu/standalone/planner.h"

namespace stiletto::gpu {
namespace {

// An empty product has no elements to store, but their reductions are still results.
std::shared_ptr<const Plan> plan_without_product(const Pass& pass, const Target& target) {
  Arena arena;
  Standalone passes;
  if (pass.batch_count > 0)
    passes = plan_standalone(pass.has_product() ? cut_after_product(pass, arena).rest : pass, arena, target);
  return std::make_shared<LaunchList>(
      LaunchList::Contents{.variant = "standalone",
                           .description = {.engine = "standalone",
                                           .predicted_microseconds = passes.microseconds,
                                           .min_compute_capability = 80,
                                           .max_compute_capability = 1024},
                           .launches = std::move(passes.launches),
                           .workspace_bytes = arena.bytes(),
                           .gpu = target.gpu});
}

}  // namespace

Offers plan(const Contraction& contraction, const GpuProperties& card, const PlanOptions& options) {
  if (card.compute_capability < 80)
    return {
        .rejections = {{"cuda", fmt::format("{} has compute capability {}, and the kernels need 80 or more; use the "
                                            "cpu back end",
                                            card.name, card.compute_capability)}}};
  const Target target(card, options);
  const Pass pass = gpu_pass_of(contraction);
  if (!pass.has_product() || contraction.batch_count == 0 || contraction.m == 0 || contraction.n == 0)
    return {.plans = {plan_without_product(pass, target)}};

  std::vector<Rejection> unfusable;
  const std::vector<Route> routes = routes_for(contraction, unfusable);
  const Contraction product = product_of(contraction);

  Offers offers = hopper_offers(product, routes, target, options);
  offers.rejections.insert(offers.rejections.end(), unfusable.begin(), unfusable.end());
  if (contraction.batch_invariant && !offers.plans.empty()) {
    offers.rejections.push_back({"portable", "its sums have other bits than those of the Hopper engine"});
    return offers;
  }
  const Offers portable = portable_offers(contraction, target, options);
  offers.plans.insert(offers.plans.end(), portable.plans.begin(), portable.plans.end());
  offers.rejections.insert(offers.rejections.end(), portable.rejections.begin(), portable.rejections.end());
  return offers;
}

}  // namespace stiletto::gpu
