#include "gpu/hopper/way.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "gpu/hopper/cost_model.h"
#include "gpu/hopper/launch.h"
#include "gpu/hopper/tilings.h"
#include "gpu/hopper/windows.h"

namespace stiletto::gpu {
namespace {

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

double typical_rows(const Contraction& contraction) {
  const std::optional<GroupTable>& groups = contraction.groups;
  const auto rows = static_cast<double>(contraction.m);
  if (!groups || !groups->divides_rows()) return rows;
  if (groups->expected_rows > 0) return std::min(rows, static_cast<double>(groups->expected_rows));
  return groups->shares_rows() ? rows / static_cast<double>(contraction.batch_count) : rows;
}

HopperWay::HopperWay(const Recipe& recipe, const Reading& reading, Route route, bool swapped, const Target& target,
                     const PlanOptions& options)
    : route_(std::move(route)),
      target_(target),
      chunks_(std::make_shared<const ChunkPlan>(route_.fusion, swapped)),
      preparation_(recipe.preparation),
      suffix_(recipe.suffix + std::string(route_.suffix())) {
  if (preparation_.contraction().gather && !swapped && reading.feed != Feed::nothing) {
    obstacle_ = "an operand cannot be both gathered and decoded";
    return;
  }
  make_addressable(preparation_, reading, swapped);
  contraction_ = oriented(product_of(preparation_.contraction()), swapped);
  // A copy of the weights is written by this very call.
  if (options.constant_weights && !preparation_.rewrites(prepare::Which::b))
    constant_side_ = swapped ? Side::a : Side::b;

  const Fusion& fusion = *route_.fusion;
  if (windows_of(contraction_) != nullptr) {
    obstacle_ = fusion.is_gated && (swapped ? contraction_.a : contraction_.b).windows
                    ? "windows have no halves"
                    : obstacle_to_windows(contraction_);
    if (obstacle_) return;
    contraction_.k = padded_depth(contraction_);
  }
  const Contraction whole = contraction_;
  (swapped ? contraction_.m : contraction_.n) = fusion.columns;
  if (fusion.is_gated) obstacle_ = obstacle_to_gate(swapped ? whole.a : whole.b, fusion.columns);
  if (swapped && !fusion.can_swap) obstacle_ = "the epilogue needs a lane to hold neighbouring columns";
  if (obstacle_) return;

  for (Tiling tiling : tilings_for(reading, fusion.is_gated && swapped, windows_of(whole) != nullptr)) {
    (swapped ? tiling.a_halves : tiling.b_halves) = fusion.is_gated ? 2 : 1;
    Kernels& kernels = kernels_.emplace_back(Kernels{tiling});
    const int roles = can_split(tiling) && search_for(whole) == Search::none ? 4 : 1;
    for (int role = 0; role < 4; ++role)
      kernels.of_roles[role] =
          role < roles ? configure(whole, reading, *chunks_, tiling, static_cast<Role>(role), target) : "";
    if (fusion.reduces) keep_to_one_chunk_width(kernels);
  }
}

// The sizes of groups are not known. They may all be typical; or half of the rows may lie in a few large groups.
std::vector<HopperWay::Sample> HopperWay::samples(double rows) const {
  const std::optional<GroupTable>& groups = contraction_.groups;
  const auto with_rows = [&](double count, double weight, double share_of_groups = 1) {
    Sample sample{contraction_, weight};
    std::int64_t whole_rows = std::llround(std::ceil(count));
    if (groups && groups->divides_rows()) {
      const auto entries = share_of_groups * static_cast<double>(contraction_.batch_count);
      const std::int64_t multiple = groups->multiple, runs = divide_up(whole_rows, multiple);
      const bool are_labels = groups->kind == Grouping::row_labels;
      sample.sizes.batch_count = std::llround(std::ceil(entries * std::min(count, 1.0))) * (are_labels ? runs : 1);
      whole_rows = multiple * (are_labels ? 1 : runs);
    } else if (groups) {
      sample.sizes.k = divide_up(contraction_.k, contraction_.batch_count);
    }
    (chunks_->swapped ? sample.sizes.n : sample.sizes.m) = whole_rows;
    return sample;
  };
  if (!groups || !groups->divides_rows()) return {with_rows(rows, 1)};
  if (groups->kind == Grouping::row_labels) return {with_rows(rows, 1)};
  const double most =
      groups->shares_rows() ? INFINITY : static_cast<double>(chunks_->swapped ? contraction_.n : contraction_.m);
  const double large = std::max(0.5, std::min({8.0, static_cast<double>(contraction_.batch_count) / 2, most / rows}));
  return {with_rows(rows, 0.6), with_rows(0.55 * rows, 0.4), with_rows(1.05 * large * rows, 0.4, 0.5 / large)};
}

HopperSchedule HopperWay::schedule(const Sample& sample, const Tiling& tiling, const Split& split) const {
  return {sample.sizes, tiling, split, chunks_->swapped, target_};
}

double HopperWay::microseconds(const std::vector<Sample>& samples, const Kernels& kernels,
                               const HopperSchedule& typical) const {
  const HopperConfig& config = *kernels.find(roles_of(typical).front());
  double total = 0;
  for (const Sample& sample : samples) {
    const Contraction& sizes = sample.sizes;
    const double elements = static_cast<double>(sizes.batch_count) * static_cast<double>(sizes.m * sizes.n);
    const double kernel = predicted_microseconds(
        sizes, config, &sample == samples.data() ? typical : schedule(sample, kernels.tiling, typical.split));
    total += sample.weight * (kernel + route_.microseconds_after(elements));
  }
  return total;
}

double HopperWay::weights_microseconds() const {
  constexpr double launch = 2, bandwidth = 1.8e6;
  if (!preparation_.rewrites(prepare::Which::b)) return 0;
  const Contraction& plain = preparation_.contraction();
  const double elements = static_cast<double>(plain.b.storage.batch_stride != 0 ? plain.batch_count : 1) *
                          static_cast<double>(plain.n) * static_cast<double>(plain.k);
  return launch + elements * bits_of(plain.b.storage.type) / 8 / bandwidth;
}

std::string HopperWay::name() const { return fmt::format("hopper{}{}", chunks_->swapped ? "_swapped" : "", suffix_); }

std::string HopperWay::variant(const Tiling& tiling, const Split& split) const {
  std::string name = fmt::format("hopper_{}x{}x{}_{}x{}", tiling.rows(), tiling.columns(),
                                 tiling.step_depth(contraction_.b.storage.type), tiling.cluster_m, tiling.cluster_n);
  if (tiling.resident > 1) name += fmt::format("_resident{}", tiling.resident);
  if (tiling.shifts > 1) name += "_shifts";
  if (tiling.teams > 1)
    name += "_pingpong";
  else if (tiling.consumers == 1 && tiling.slabs > 1)
    name += "_tall";
  if (chunks_->swapped) name += "_swapped";
  if (split.mode == SplitK::serial) name += fmt::format("_serial{}{}", split.slices, split.last_wave ? "_tail" : "");
  if (split.mode == SplitK::parallel) name += fmt::format("_parallel{}", split.slices);
  if (split.mode == SplitK::stream) name += "_stream";
  return name + suffix_;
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

  plan.swaps_operands = chunks_->swapped;
  plan.gpu = target_.gpu;
  for (const Role role : roles) {
    const HopperConfig& kernel = *kernels.find(role);
    const auto fetching = [&](Side side) {
      return plan_fetching(side, side == constant_side_, contraction_, kernel, schedule, target_);
    };
    plan.launches.push_back(
        hopper_launch(contraction_, kernel, schedule,
                      {fetching(Side::a), fetching(Side::b), slots_offset, chunks_, sequel.arguments()}, target_));
  }
  sequel.append_to(plan);
}

}  // namespace stiletto::gpu
