#include "gpu/hopper_planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gpu/cost_model.h"
#include "gpu/hopper_launch.h"
#include "gpu/launch_list.h"
#include "gpu/repack.h"
#include "gpu/tilings.h"

namespace stiletto::gpu {
namespace {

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

KernelDescription describe(const HopperConfig& config, const HopperSchedule& schedule) {
  const Tiling& tiling = config.tiling;
  return {.engine = "hopper",
          .tensor_cores = true,
          .tile = {tiling.rows(), tiling.columns(), config.step_depth()},
          .cluster = {tiling.cluster_m, tiling.cluster_n, 1},
          .warps = {4 * tiling.consumers, 1, 1},
          .instruction = {64, tiling.piece_columns, config.step_depth() / 4},
          .stages = config.stages,
          .split_k = schedule.split.mode,
          .split_k_slices = schedule.slices(),
          .shared_bytes = config.shared_bytes(),
          .min_compute_capability = 90,
          .max_compute_capability = 90};
}

std::string variant_of(const Tiling& tiling, int depth, bool swapped, const Split& split) {
  std::string name =
      fmt::format("hopper_{}x{}x{}_{}x{}", tiling.rows(), tiling.columns(), depth, tiling.cluster_m, tiling.cluster_n);
  if (tiling.resident > 1) name += fmt::format("_resident{}", tiling.resident);
  if (tiling.teams > 1) name += "_pingpong";
  if (swapped) name += "_swapped";
  if (split.mode == SplitK::serial) name += fmt::format("_serial{}{}", split.slices, split.last_wave ? "_tail" : "");
  if (split.mode == SplitK::parallel) name += fmt::format("_parallel{}", split.slices);
  if (split.mode == SplitK::stream) name += "_stream";
  return name;
}

std::vector<Role> roles_of(const HopperSchedule& schedule) {
  std::vector<Role> roles;
  if (schedule.work.whole_patches > 0) roles.push_back(Role::whole_tiles);
  if (schedule.split.mode == SplitK::serial) roles.push_back(Role::slice_of_cluster);
  if (schedule.uses_slots()) roles.insert(roles.end(), {Role::parts, Role::finish_parts});
  return roles;
}

// Plans for one of the two ways round.
class Planner {
 public:
  Planner(const Contraction& oriented, bool swapped, const Target& target, const PlanOptions& options)
      : swapped_(swapped),
        target_(target),
        options_(options),
        repacking_(repack_for_hopper(oriented, target)),
        contraction_(std::make_shared<const Contraction>(repacking_.contraction)) {
    // A copy of the weights is written by this very call.
    const Side weights = swapped ? Side::a : Side::b;
    const bool is_copied = swapped ? repacking_.copies_a : repacking_.copies_b;
    if (options.constant_weights && !is_copied) constant_side_ = weights;
  }

  void add_to(Offers& offers) const {
    for (const Tiling& tiling : tilings_for(promotes(*contraction_)))
      for (const Split& split : splits_to_try(*contraction_, tiling, target_, options_)) offer(tiling, split, offers);
  }

 private:
  void offer(const Tiling& tiling, const Split& split, Offers& offers) const {
    const Contraction& contraction = *contraction_;
    std::string variant = variant_of(tiling, step_depth(contraction.a.storage.type), swapped_, split);
    const HopperSchedule schedule(contraction, tiling, split, target_);
    if (const auto reason = schedule.obstacle(target_))
      return offers.rejections.push_back({std::move(variant), *reason});

    std::vector<HopperConfig> kernels;
    for (const Role role : roles_of(schedule)) {
      const auto configured = configure(contraction, tiling, role, target_);
      if (const auto* reason = std::get_if<std::string>(&configured))
        return offers.rejections.push_back({std::move(variant), *reason});
      kernels.push_back(std::get<HopperConfig>(configured));
    }

    const std::size_t slots_offset = round_up(repacking_.workspace_bytes, 256);
    LaunchList::Contents plan{std::move(variant),
                              describe(kernels.front(), schedule),
                              repacking_.launches,
                              repacking_.workspace_bytes,
                              swapped_,
                              target_.gpu};
    plan.description.predicted_microseconds = predicted_microseconds(repacking_, kernels.front(), schedule);
    if (schedule.uses_slots())
      plan.workspace_bytes =
          slots_offset + std::size_t{schedule.work.shares.slot_count()} * kernels.front().sum_bytes();
    for (const HopperConfig& kernel : kernels) {
      const auto fetching = [&](Side side) {
        return plan_fetching(side, side == constant_side_, contraction, kernel, schedule, target_);
      };
      plan.launches.push_back(
          hopper_launch(contraction_, kernel, schedule, {fetching(Side::a), fetching(Side::b), slots_offset}, target_));
    }
    offers.plans.push_back(std::make_shared<LaunchList>(std::move(plan)));
  }

  bool swapped_;
  const Target& target_;
  const PlanOptions& options_;
  Repacking repacking_;
  std::shared_ptr<const Contraction> contraction_;
  std::optional<Side> constant_side_;
};

}  // namespace

Offers hopper_offers(const Contraction& contraction, const Target& target, const PlanOptions& options) {
  if (const auto reason = beyond_hopper(contraction, target)) return {.rejections = {{"hopper", *reason}}};
  Offers offers;
  Planner(contraction, false, target, options).add_to(offers);
  Planner(transposed(contraction), true, target, options).add_to(offers);
  if (offers.plans.empty() && offers.rejections.empty())
    offers.rejections.push_back({"hopper", "the result has too many tiles to split K; leave split_k at automatic"});
  std::ranges::stable_sort(offers.plans, {}, [](const auto& plan) { return plan->describe().predicted_microseconds; });
  return offers;
}

}  // namespace stiletto::gpu
