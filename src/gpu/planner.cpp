#include "gpu/planner.h"

#include <fmt/core.h>

#include <cstdlib>
#include <string_view>

#include "gpu/hopper/planner.h"
#include "gpu/portable/planner.h"
#include "gpu/route.h"
#include "gpu/standalone/planner.h"
#include "runtime/fail.h"
#include "runtime/host.h"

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

bool is_portable_forced() {
  const std::string_view engine = environment_variable("STILETTO_ENGINE").value_or("");
  if (!engine.empty() && engine != "portable")
    fail(Status::invalid_argument, "STILETTO_ENGINE is '{}'; set it to portable, or leave it unset", engine);
  return !engine.empty();
}

}  // namespace

Offers plan(const Contraction& contraction, const GpuProperties& card, const PlanOptions& options) {
  if (card.compute_capability < 80)
    return {
        .rejections = {{"cuda", fmt::format("{} has compute capability {}, and the kernels need 80 or more; use the "
                                            "cpu back end",
                                            card.name, card.compute_capability)}}};
  const Target target(card, options);
  const prepare::Preparation plain(contraction, target.site());
  const Pass pass = gpu_pass_of(plain.contraction());
  if (!pass.has_product() || contraction.batch_count == 0 || contraction.m == 0 || contraction.n == 0)
    return {.plans = {plain.around(plan_without_product(pass, target))}};

  Offers offers = is_portable_forced() ? Offers{.rejections = {{"hopper", "STILETTO_ENGINE is portable"}}}
                                       : hopper_offers(plain, target, options);
  if (contraction.batch_invariant && !offers.plans.empty()) {
    offers.rejections.push_back({"portable", "its sums have other bits than those of the Hopper engine"});
    return offers;
  }
  // Only Hopper has the other ways to split K, and a program that asks for one should run on every card.
  PlanOptions adapted = options;
  if ((is_portable_forced() || card.compute_capability != 90) &&
      (options.split_k == SplitK::serial || options.split_k == SplitK::stream))
    adapted.split_k = SplitK::parallel;
  const Offers portable = portable_offers(contraction, target, adapted);
  offers.plans.insert(offers.plans.end(), portable.plans.begin(), portable.plans.end());
  offers.rejections.insert(offers.rejections.end(), portable.rejections.begin(), portable.rejections.end());
  return offers;
}

}  // namespace stiletto::gpu
