#include "gpu/hopper_planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "gpu/cost_model.h"
#include "gpu/hopper_launch.h"
#include "gpu/launch_list.h"
#include "gpu/repack.h"

namespace stiletto::gpu {
namespace {

// {consumers, slabs, piece_columns, pieces_across, cluster_m, cluster_n}
constexpr Tiling direct_tilings[] = {
    {2, 1, 256, 1, 2, 1}, {2, 1, 256, 1, 1, 1}, {2, 1, 192, 1, 2, 1}, {2, 1, 128, 1, 2, 1},
    {2, 1, 128, 1, 1, 1}, {2, 1, 64, 1, 1, 1},  {1, 1, 64, 1, 1, 1},  {1, 1, 16, 1, 1, 1},
};
constexpr Tiling promoting_tilings[] = {
    {2, 1, 128, 2, 2, 1}, {2, 2, 128, 1, 1, 2}, {2, 1, 192, 1, 2, 1}, {2, 1, 176, 1, 2, 1}, {2, 1, 128, 1, 2, 1},
    {2, 1, 128, 1, 1, 1}, {2, 1, 64, 1, 1, 1},  {1, 1, 64, 1, 1, 1},  {1, 1, 16, 1, 1, 1},
};

// The same numbers from D^T = B^T A^T. It suits few rows, and scales that differ from column to column.
Contraction transposed(Contraction contraction) {
  std::swap(contraction.m, contraction.n);
  std::swap(contraction.a, contraction.b);
  for (auto* storages : {&contraction.inputs, &contraction.outputs})
    for (Storage& storage : *storages) std::swap(storage.row_stride, storage.column_stride);
  for (EpilogueInput& input : contraction.epilogue.inputs) {
    if (input.shape == InputShape::per_row)
      input.shape = InputShape::per_column;
    else if (input.shape == InputShape::per_column)
      input.shape = InputShape::per_row;
  }
  return contraction;
}

KernelDescription describe(const HopperConfig& config) {
  const Tiling& tiling = config.tiling;
  return {.engine = "hopper",
          .tensor_cores = true,
          .tile = {tiling.rows(), tiling.columns(), config.step_depth()},
          .cluster = {tiling.cluster_m, tiling.cluster_n, 1},
          .warps = {4 * tiling.consumers, 1, 1},
          .instruction = {64, tiling.piece_columns, config.step_depth() / 4},
          .stages = config.stages,
          .min_compute_capability = 90,
          .max_compute_capability = 90};
}

struct Candidate {
  double microseconds;
  std::shared_ptr<const Plan> plan;
};

void add_candidates(const Contraction& oriented, bool swapped, const Target& target, std::vector<Candidate>& candidates,
                    std::vector<Rejection>& rejections) {
  Repacking repacking = repack_for_hopper(oriented, target);
  const auto contraction = std::make_shared<const Contraction>(std::move(repacking.contraction));
  for (const Tiling& tiling : promotes(*contraction) ? std::span<const Tiling>(promoting_tilings) : direct_tilings) {
    std::string variant =
        fmt::format("hopper_{}x{}x{}_{}x{}{}", tiling.rows(), tiling.columns(), step_depth(oriented.a.storage.type),
                    tiling.cluster_m, tiling.cluster_n, swapped ? "_swapped" : "");
    const auto configured = configure(*contraction, tiling, target);
    if (const auto* reason = std::get_if<std::string>(&configured)) {
      rejections.push_back({std::move(variant), *reason});
      continue;
    }
    const auto& config = std::get<HopperConfig>(configured);
    const HopperSchedule schedule(*contraction, config, target);
    LaunchList::Contents plan{std::move(variant),        describe(config), repacking.launches,
                              repacking.workspace_bytes, swapped,          target.gpu};
    plan.launches.push_back(hopper_launch(contraction, config, schedule, target));
    candidates.push_back(
        {predicted_microseconds(*contraction, config, schedule), std::make_shared<LaunchList>(std::move(plan))});
  }
}

}  // namespace

Offers hopper_offers(const Contraction& contraction, const Target& target) {
  if (const auto reason = beyond_hopper(contraction, target)) return {.rejections = {{"hopper", *reason}}};
  Offers offers;
  std::vector<Candidate> candidates;
  add_candidates(contraction, false, target, candidates, offers.rejections);
  add_candidates(transposed(contraction), true, target, candidates, offers.rejections);
  std::ranges::stable_sort(candidates, {}, &Candidate::microseconds);
  for (Candidate& candidate : candidates) offers.plans.push_back(std::move(candidate.plan));
  return offers;
}

}  // namespace stiletto::gpu
