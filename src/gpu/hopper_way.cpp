#include "gpu/hopper_way.h"

#include <fmt/core.h>

#include <utility>

#include "gpu/cost_model.h"
#include "gpu/hopper_launch.h"
#include "gpu/tilings.h"

namespace stiletto::gpu {
namespace {

Contraction oriented(Contraction product, bool swapped) {
  if (swapped) std::swap(product.m, product.n), std::swap(product.a, product.b);
  return product;
}

std::optional<std::string> obstacle_to_gate(const Source& weights, std::int64_t half) {
  if (half * weights.storage.row_stride * bits_of(weights.storage.type) % 128 != 0)
    return "the second half of B does not start on 16 bytes";
  if (weights.scales && weights.scales->block_rows != Block::whole && half % weights.scales->block_rows != 0)
    return "a block of B's scales spans both halves";
  return std::nullopt;
}

// The kernels of one plan leave the partial results of reductions in the same places.
void keep_to_one_chunk_width(HopperWay::Kernels& kernels) {
  int columns = 0;
  for (auto& kernel : kernels.of_roles) {
    const auto* config = std::get_if<HopperConfig>(&kernel);
    if (config == nullptr) continue;
    if (columns == 0) columns = config->output.chunk_columns;
    if (columns != config->output.chunk_columns) kernel = "its kernels would reduce chunks of different widths";
  }
}

}  // namespace

std::vector<Role> roles_of(const HopperSchedule& schedule) {
  std::vector<Role> roles;
  if (schedule.work.whole_patches > 0) roles.push_back(Role::whole_tiles);
  if (schedule.split.mode == SplitK::serial) roles.push_back(Role::slice_of_cluster);
  if (schedule.uses_slots()) roles.insert(roles.end(), {Role::parts, Role::finish_parts});
  return roles;
}

HopperWay::HopperWay(const Contraction& product, Route route, bool swapped, const Target& target,
                     const PlanOptions& options)
    : route_(std::move(route)),
      target_(target),
      chunks_(std::make_shared<const ChunkPlan>(route_.fusion, swapped)),
      repacking_(repack_for_hopper(oriented(product, swapped), route_.arena, target)) {
  // A copy of the weights is written by this very call.
  const bool is_copied = swapped ? repacking_.copies_a : repacking_.copies_b;
  if (options.constant_weights && !is_copied) constant_side_ = swapped ? Side::a : Side::b;

  const Fusion& fusion = *route_.fusion;
  Contraction& repacked = repacking_.contraction;
  (swapped ? repacked.m : repacked.n) = fusion.columns;
  if (fusion.is_gated) obstacle_ = obstacle_to_gate(swapped ? repacked.a : repacked.b, fusion.columns);
  if (swapped && !fusion.can_swap) obstacle_ = "the epilogue needs a lane to hold neighbouring columns";
  if (obstacle_) return;

  for (Tiling tiling : tilings_for(promotes(repacked), fusion.is_gated && swapped)) {
    (swapped ? tiling.a_halves : tiling.b_halves) = fusion.is_gated ? 2 : 1;
    Kernels& kernels = kernels_.emplace_back(Kernels{tiling});
    const int roles = can_split(tiling) ? 4 : 1;
    for (int role = 0; role < 4; ++role)
      kernels.of_roles[role] =
          role < roles ? configure(repacked, *chunks_, tiling, static_cast<Role>(role), target) : "";
    if (fusion.reduces) keep_to_one_chunk_width(kernels);
  }
}

Contraction HopperWay::with_rows(std::int64_t m) const {
  Contraction sizes = contraction();
  (chunks_->swapped ? sizes.n : sizes.m) = m;
  return sizes;
}

double HopperWay::microseconds(const Contraction& sizes, const Kernels& kernels, const HopperSchedule& schedule) const {
  const double elements = static_cast<double>(sizes.batch_count) * static_cast<double>(sizes.m * sizes.n);
  return predicted_microseconds(sizes, *kernels.find(roles_of(schedule).front()), schedule) +
         route_.microseconds_after(elements);
}

double HopperWay::repacking_microseconds() const { return predicted_microseconds(repacking_); }

std::string HopperWay::name() const {
  return fmt::format("hopper{}{}", chunks_->swapped ? "_swapped" : "", route_.suffix());
}

std::string HopperWay::variant(const Tiling& tiling, const Split& split) const {
  std::string name = fmt::format("hopper_{}x{}x{}_{}x{}", tiling.rows(), tiling.columns(),
                                 step_depth(contraction().a.storage.type), tiling.cluster_m, tiling.cluster_n);
  if (tiling.resident > 1) name += fmt::format("_resident{}", tiling.resident);
  if (tiling.teams > 1)
    name += "_pingpong";
  else if (tiling.consumers == 1 && tiling.slabs > 1)
    name += "_tall";
  if (chunks_->swapped) name += "_swapped";
  if (split.mode == SplitK::serial) name += fmt::format("_serial{}{}", split.slices, split.last_wave ? "_tail" : "");
  if (split.mode == SplitK::parallel) name += fmt::format("_parallel{}", split.slices);
  if (split.mode == SplitK::stream) name += "_stream";
  return name.append(route_.suffix());
}

void HopperWay::fill_in(LaunchList::Contents& plan, const Kernels& kernels, const HopperSchedule& schedule) const {
  const std::vector<Role> roles = roles_of(schedule);
  const HopperConfig& first = *kernels.find(roles.front());
  Arena arena = route_.arena;
  const std::size_t slots = schedule.uses_slots() ? schedule.work.shares.slot_count() : 0;
  const std::size_t slots_offset = slots > 0 ? arena.take(slots * first.sum_bytes()) : 0;
  const int columns = first.output.chunk_columns;
  const Sequel sequel(route_, chunks_->swapped ? epilogue::Shape{columns, 16} : epilogue::Shape{16, columns}, arena,
                      target_);

  plan.launches = repacking_.launches;
  plan.swaps_operands = chunks_->swapped;
  plan.gpu = target_.gpu;
  for (const Role role : roles) {
    const HopperConfig& kernel = *kernels.find(role);
    const auto fetching = [&](Side side) {
      return plan_fetching(side, side == constant_side_, contraction(), kernel, schedule, target_);
    };
    plan.launches.push_back(
        hopper_launch(contraction(), kernel, schedule,
                      {fetching(Side::a), fetching(Side::b), slots_offset, chunks_, sequel.arguments()}, target_));
  }
  sequel.append_to(plan);
}

}  // namespace stiletto::gpu
