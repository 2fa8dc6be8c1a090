#include "gpu/portable/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "gpu/portable/depthwise.h"
#include "gpu/portable/launch.h"
#include "gpu/portable/schedule.h"
#include "gpu/portable/windows.h"

namespace stiletto::gpu {
namespace {

using namespace portable;

std::string name_of(const portable::Tiling& tiling, int depth) {
  return fmt::format("portable_{}x{}{}_warps{}", tiling.rows, tiling.columns,
                     depth > 0 ? fmt::format("x{}", depth) : "", tiling.threads() / 32);
}

// Most plans are only ever ranked, so their launches are made when they are first needed.
class PortablePlan final : public Plan {
 public:
  PortablePlan(Choice choice, const Target& target) : choice_(std::move(choice)), target_(target) {
    const Contraction& contraction = choice_.recipe->preparation.contraction();
    const double entries = contraction.groups && contraction.groups->shares_rows() ? 1 : contraction.batch_count;
    microseconds_ = predict_microseconds(*choice_.recipe, choice_.config, choice_.slices, target) +
                    choice_.route->microseconds_after(entries * contraction.m * contraction.n);
  }

  double microseconds() const { return microseconds_; }

  std::string variant() const override {
    return fmt::format("{}{}{}{}", name_of(choice_.config.tiling, choice_.config.depth), choice_.recipe->suffix,
                       choice_.slices > 1 ? fmt::format("_parallel{}", choice_.slices) : "", choice_.route->suffix());
  }

  KernelDescription describe() const override {
    const Config& config = choice_.config;
    const Unit unit = choice_.recipe->unit;
    return {
        .engine = "portable",
        .tensor_cores = unit != Unit::f32,
        .tile = {config.tiling.rows, config.tiling.columns, config.depth},
        .cluster = {1, 1, 1},
        .warps = {config.tiling.warps_down, config.tiling.warps_across, 1},
        .instruction = unit == Unit::f32 ? std::array{1, 1, 1} : std::array{16, 8, choice_.recipe->instruction_depth()},
        .stages = config.stages,
        .split_k = choice_.slices > 1 ? SplitK::parallel : SplitK::none,
        .split_k_slices = choice_.slices,
        .shared_bytes = config.shared_bytes(),
        .predicted_microseconds = microseconds_,
        .min_compute_capability = unit == Unit::fp8 ? 89 : 80,
        .max_compute_capability = 1024};
  }

  std::size_t workspace_bytes() const override { return list().workspace_bytes(); }
  std::vector<KernelSource> sources() const override { return list().sources(); }
  void prepare() const override { list().prepare(); }
  void run(const Bindings& bindings, void* workspace, Stream stream) const override {
    list().run(bindings, workspace, stream);
  }

 private:
  const LaunchList& list() const {
    std::call_once(made_, [&] { list_.emplace(launches_for(choice_, target_)); });
    return *list_;
  }

  Choice choice_;
  Target target_;
  double microseconds_;
  mutable std::once_flag made_;
  mutable std::optional<LaunchList> list_;
};

}  // namespace

Offers portable_offers(const Contraction& contraction, const Target& target, const PlanOptions& options) {
  std::vector<std::shared_ptr<const Recipe>> recipes;
  for (Recipe& recipe : recipes_for(contraction, target, options))
    recipes.push_back(std::make_shared<const Recipe>(std::move(recipe)));
  std::vector<Rejection> unfusable;  // They are the same for every engine, and the caller reports them.
  std::vector<Route> routes = routes_for(recipes.front()->preparation.contraction(), unfusable);

  // A kernel counts steps in 32 bits. One thread block would take minutes for more.
  if (const std::int64_t k = recipes.front()->preparation.contraction().k; k >= std::int64_t{1} << 33)
    return {.rejections = {{"portable", fmt::format("K is {}, and must be below 2^33; add up several products", k)}}};

  const prepare::Preparation& plain = recipes.front()->preparation;
  if (const Windows* windows = find_windows(plain.contraction());
      windows != nullptr && !has_small_coordinates(*windows))
    return {.rejections = {{"portable", "the padded image has an axis of 2^31 or more; cut it into parts"}}};

  Offers offers;
  std::vector<std::pair<double, std::shared_ptr<const Plan>>> ranked;
  for (Route& offered : routes) {
    const auto route = std::make_shared<const Route>(std::move(offered));
    for (const auto& plan : depthwise_plans(plain.contraction(), *route, target, options)) {
      // Its sums have other bits than those of the tiles.
      if (contraction.batch_invariant) return {.plans = {plain.around(plan)}};
      ranked.emplace_back(plan->describe().predicted_microseconds, plain.around(plan));
    }
    for (const auto& recipe : recipes) {
      for (const portable::Tiling& tiling : tilings()) {
        auto fitted = configure(*recipe, *route->fusion, tiling, target);
        const Config* config = std::get_if<Config>(&fitted);
        if (config == nullptr) {
          offers.rejections.push_back({fmt::format("{}{}{}", name_of(tiling, 0), recipe->suffix, route->suffix()),
                                       std::get<std::string>(std::move(fitted))});
          continue;
        }
        for (const int slices : slices_to_try(recipe->preparation.contraction(), *config, target, options)) {
          const auto plan = std::make_shared<const PortablePlan>(Choice{recipe, route, *config, slices}, target);
          ranked.emplace_back(plan->microseconds() + recipe->preparation.microseconds(),
                              recipe->preparation.around(plan));
        }
      }
    }
    if (options.any_m && !ranked.empty()) break;  // One route's kernels are fewer than a dozen.
  }
  if (ranked.empty())
    return {.rejections = {{"portable", "it splits K only in the parallel way, and not under batch_invariant"}}};
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  for (auto& [microseconds, plan] : ranked) offers.plans.push_back(std::move(plan));
  return offers;
}

}  // namespace stiletto::gpu
