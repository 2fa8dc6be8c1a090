#include "gpu/hopper_planner.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <tuple>
#include <utility>

#include "gpu/hopper_way.h"
#include "gpu/palette.h"
#include "runtime/recent.h"

namespace stiletto::gpu {
namespace {

using Ways = std::vector<std::shared_ptr<const HopperWay>>;

// Two of the dozen are left for a single row, whose inputs may look like other kinds.
constexpr int palette_size = 10;

struct Candidate {
  int way, tiling;
  HopperSchedule schedule;
  double microseconds;

  std::vector<int> kernels() const {
    std::vector<int> numbers;
    for (const Role role : roles_of(schedule)) numbers.push_back((way * 256 + tiling) * 4 + static_cast<int>(role));
    return numbers;
  }
};

// Most plans are only ever ranked, so their launches are made when they are first needed.
class HopperPlan final : public Plan {
 public:
  HopperPlan(std::shared_ptr<const HopperWay> way, const Candidate& candidate)
      : way_(std::move(way)), kernels_(way_->kernels()[candidate.tiling]), candidate_(candidate) {}

  std::string variant() const override { return way_->variant(kernels_.tiling, candidate_.schedule.split); }

  KernelDescription describe() const override {
    const HopperSchedule& schedule = candidate_.schedule;
    const HopperConfig& config = *kernels_.find(roles_of(schedule).front());
    const Tiling& tiling = config.tiling;
    return {.engine = "hopper",
            .tensor_cores = true,
            .tile = {tiling.rows(), tiling.columns(), config.step_depth()},
            .cluster = {tiling.cluster_m, tiling.cluster_n, 1},
            .warps = {4 * tiling.consumers * tiling.teams, 1, 1},
            .instruction = {64, tiling.piece_columns, config.step_depth() / 4},
            .stages = config.stages,
            .split_k = schedule.split.mode,
            .split_k_slices = schedule.slices(),
            .shared_bytes = config.shared_bytes(),
            .predicted_microseconds = candidate_.microseconds + way_->repacking_microseconds(),
            .min_compute_capability = 90,
            .max_compute_capability = 90};
  }

  std::size_t workspace_bytes() const override { return launches().workspace_bytes(); }
  std::vector<KernelSource> sources() const override { return launches().sources(); }
  void prepare() const override { launches().prepare(); }
  void run(const Bindings& bindings, void* workspace, Stream stream) const override {
    launches().run(bindings, workspace, stream);
  }

 private:
  const LaunchList& launches() const {
    std::call_once(made_, [&] {
      LaunchList::Contents contents;
      way_->fill_in(contents, kernels_, candidate_.schedule);
      launches_ = std::make_unique<LaunchList>(std::move(contents));
    });
    return *launches_;
  }

  std::shared_ptr<const HopperWay> way_;
  const HopperWay::Kernels& kernels_;
  Candidate candidate_;
  mutable std::once_flag made_;
  mutable std::unique_ptr<LaunchList> launches_;
};

std::optional<std::string> obstacle_to(const HopperWay::Kernels& kernels, const HopperSchedule& schedule,
                                       const Target& target) {
  for (const Role role : roles_of(schedule))
    if (kernels.find(role) == nullptr) return std::get<std::string>(kernels.of_roles[static_cast<int>(role)]);
  return schedule.obstacle(target);
}

// For a problem of `m` rows.
std::vector<Candidate> candidates(const Ways& ways, std::int64_t m, const Target& target, const PlanOptions& options,
                                  std::vector<Rejection>* rejections = nullptr) {
  std::vector<Candidate> found;
  for (int w = 0; w < std::ssize(ways); ++w) {
    const HopperWay& way = *ways[w];
    const Contraction sizes = way.with_rows(m);
    for (int t = 0; t < std::ssize(way.kernels()); ++t) {
      const HopperWay::Kernels& kernels = way.kernels()[t];
      for (const Split& split : splits_to_try(sizes, kernels.tiling, target, options)) {
        const HopperSchedule schedule(sizes, kernels.tiling, split, target);
        if (auto reason = obstacle_to(kernels, schedule, target); !reason)
          found.push_back({w, t, schedule, way.microseconds(sizes, kernels, schedule)});
        else if (rejections != nullptr)
          rejections->push_back({way.variant(kernels.tiling, split), std::move(*reason)});
      }
    }
  }
  return found;
}

struct SampledRows {
  std::vector<std::int64_t> rows;
  std::vector<double> weights;
};

// Decoding and whole batches are the commonest. Between those the steps are uneven, so as to meet every way of filling
// a tile.
SampledRows sampled_rows() {
  SampledRows sampled;
  const auto add = [&](double weight, std::initializer_list<std::int64_t> rows) {
    for (const std::int64_t m : rows) sampled.rows.push_back(m), sampled.weights.push_back(weight);
  };
  add(16, {16, 128, 4096});
  add(8, {1, 8192});
  add(4, {32, 64});
  add(2, {24, 48, 80, 96, 256, 512, 1024, 2048, 16384});
  for (std::int64_t m = 140; m < 12000; m += m / 8) add(1, {m});
  return sampled;
}

std::set<int> palette_for(const Ways& ways, const Contraction& product, const Target& target,
                          const PlanOptions& options) {
  // All that the choice depends on.
  using Configs = std::vector<std::vector<std::optional<HopperConfig>>>;
  using Key = std::tuple<std::int64_t, std::int64_t, std::int64_t, bool, int, PlanOptions, Configs>;
  Configs configs;
  for (const auto& way : ways) {
    auto& of_way = configs.emplace_back();
    for (const HopperWay::Kernels& kernels : way->kernels())
      for (const Role role : {Role::whole_tiles, Role::slice_of_cluster})
        of_way.push_back(kernels.find(role) != nullptr ? std::optional(*kernels.find(role)) : std::nullopt);
  }
  const Key key{product.n, product.k, product.batch_count, product.batch_invariant, target.sm_count, options, configs};

  static auto* const palettes = new Recent<Key, std::set<int>>(256);  // Never destroyed: threads may outlive main.
  return palettes->get(key, [&] {
    const auto [rows, weights] = sampled_rows();
    PlanTimes plans;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (const Candidate& candidate : candidates(ways, rows[i], target, options)) {
        double& time = plans.try_emplace(candidate.kernels(), rows.size(), INFINITY).first->second[i];
        time = std::min(time, candidate.microseconds);
      }
    }
    return choose_palette(plans, weights, palette_size);
  });
}

}  // namespace

Offers hopper_offers(const Contraction& product, const std::vector<Route>& routes, const Target& target,
                     const PlanOptions& options) {
  if (const auto reason = beyond_hopper(product, target)) return {.rejections = {{"hopper", *reason}}};
  Offers offers;
  Ways ways;
  for (const Route& route : routes) {
    for (const bool swapped : {false, true}) {
      const auto& way = ways.emplace_back(std::make_shared<const HopperWay>(product, route, swapped, target, options));
      if (way->obstacle()) offers.rejections.push_back({way->name(), *way->obstacle()});
    }
  }
  std::vector<Candidate> found = candidates(ways, product.m, target, options, &offers.rejections);
  if (found.empty() && offers.rejections.empty())
    offers.rejections.push_back({"hopper", "the result has too many tiles to split K; leave split_k at automatic"});
  std::ranges::stable_sort(found, {}, &Candidate::microseconds);
  if (options.any_m) {
    const std::set<int> palette = palette_for(ways, product, target, options);
    std::ranges::stable_partition(
        found, [&](const Candidate& candidate) { return std::ranges::includes(palette, candidate.kernels()); });
  }
  for (const Candidate& candidate : found)
    offers.plans.push_back(std::make_shared<HopperPlan>(ways[candidate.way], candidate));
  return offers;
}

}  // namespace stiletto::gpu
