#include "gpu/hopper/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "gpu/hopper/palette.h"
#include "gpu/hopper/plan.h"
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

std::optional<std::string> obstacle_to(const HopperWay::Kernels& kernels, const HopperSchedule& schedule,
                                       const Target& target) {
  for (const Role role : roles_of(schedule))
    if (kernels.find(role) == nullptr) return std::get<std::string>(kernels.of_roles[static_cast<int>(role)]);
  return schedule.obstacle(target);
}

// For a problem, or groups, of so many rows.
std::vector<Candidate> candidates(const Ways& ways, double rows, const Target& target, const PlanOptions& options,
                                  std::vector<Rejection>* rejections = nullptr) {
  std::vector<Candidate> found;
  for (int w = 0; w < std::ssize(ways); ++w) {
    const HopperWay& way = *ways[w];
    if (way.obstacle()) continue;
    const std::vector<HopperWay::Sample> samples = way.samples(rows);
    for (int t = 0; t < std::ssize(way.kernels()); ++t) {
      const HopperWay::Kernels& kernels = way.kernels()[t];
      for (const Split& split : splits_to_try(samples.front().sizes, kernels.tiling, target, options)) {
        const HopperSchedule schedule = way.schedule(samples.front(), kernels.tiling, split);
        if (auto reason = obstacle_to(kernels, schedule, target); !reason)
          found.push_back({w, t, schedule, way.microseconds(samples, kernels, schedule)});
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
      for (const Candidate& candidate : candidates(ways, static_cast<double>(rows[i]), target, options)) {
        double& time = plans.try_emplace(candidate.kernels(), rows.size(), INFINITY).first->second[i];
        time = std::min(time, candidate.microseconds + ways[candidate.way]->weights_microseconds());
      }
    }
    return choose_palette(plans, weights, palette_size);
  });
}

Ways ways_for(const prepare::Preparation& plain, const Target& target, const PlanOptions& options,
              std::vector<Rejection>& rejections) {
  const std::vector<Route> routes = routes_for(plain.contraction(), rejections);
  Ways ways;
  for (const Recipe& recipe : recipes_for(plain)) {
    const Contraction product = product_of(recipe.preparation.contraction());
    for (const bool swapped : {false, true}) {
      const auto reading = reading_of(oriented(product, swapped));
      if (const auto* reason = std::get_if<std::string>(&reading)) {
        rejections.push_back({fmt::format("hopper{}{}", swapped ? "_swapped" : "", recipe.suffix), *reason});
        continue;
      }
      for (const Route& route : routes) {
        const auto& way = ways.emplace_back(
            std::make_shared<const HopperWay>(recipe, std::get<Reading>(reading), route, swapped, target, options));
        if (way->obstacle()) rejections.push_back({way->name(), *way->obstacle()});
      }
    }
  }
  return ways;
}

}  // namespace

Offers hopper_offers(const prepare::Preparation& plain, const Target& target, const PlanOptions& options) {
  const Contraction& product = plain.contraction();
  if (const auto reason = beyond_hopper(product, target)) return {.rejections = {{"hopper", *reason}}};
  Offers offers;
  const Ways ways = ways_for(plain, target, options, offers.rejections);
  std::vector<Candidate> found = candidates(ways, typical_rows(product), target, options, &offers.rejections);
  if (found.empty() && offers.rejections.empty())
    offers.rejections.push_back(
        {"hopper", "it cannot split K under groups or triangles, or for so many tiles; leave split_k at automatic"});
  std::ranges::stable_sort(found, {}, [&](const Candidate& candidate) {
    return candidate.microseconds + ways[candidate.way]->preparation().microseconds();
  });
  if (options.any_m && !found.empty()) {
    const std::set<int> palette = palette_for(ways, product, target, options);
    std::ranges::stable_partition(
        found, [&](const Candidate& candidate) { return std::ranges::includes(palette, candidate.kernels()); });
  }
  for (const auto& [way, tiling, schedule, microseconds] : found)
    offers.plans.push_back(hopper_plan(ways[way], ways[way]->kernels()[tiling], schedule, microseconds));
  return offers;
}

}  // namespace stiletto::gpu
