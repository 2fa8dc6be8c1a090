#include "gpu/planner.h"

#include <fmt/core.h>

#include "gpu/hopper_planner.h"
#include "gpu/hopper_schedule.h"
#include "gpu/portable.h"

namespace stiletto::gpu {

Offers plan(const Contraction& contraction, const GpuProperties& card, const PlanOptions& options) {
  if (card.compute_capability < 80)
    return {
        .rejections = {{"cuda", fmt::format("{} has compute capability {}, and the kernels need 80 or more; use the "
                                            "cpu back end",
                                            card.name, card.compute_capability)}}};
  if (std::ssize(contraction.inputs) > max_epilogue_inputs)
    return {.rejections = {{"cuda", fmt::format("the epilogue has {} inputs, counting alpha, beta, C and scales, and a "
                                                "kernel takes at most {}; combine some beforehand",
                                                contraction.inputs.size(), max_epilogue_inputs)}}};
  const Target target(card, options);
  Offers offers = hopper_offers(contraction, target, options);
  const bool has_sums = contraction.batch_count > 0 && contraction.m > 0 && contraction.n > 0 && contraction.k > 0;
  if (must_split(options) && has_sums)
    offers.rejections.push_back({"portable", "it does not split K"});
  else if (contraction.batch_invariant && !offers.plans.empty())
    offers.rejections.push_back({"portable", "its sums have other bits than those of the tensor cores"});
  else
    offers.plans.push_back(
        std::make_shared<LaunchList>(portable_plan(std::make_shared<const Contraction>(contraction), target)));
  return offers;
}

}  // namespace stiletto::gpu
