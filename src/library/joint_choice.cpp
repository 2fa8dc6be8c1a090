#include "library/joint_choice.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "runtime/integers.cuh"

namespace stiletto {
namespace {

struct Member {
  std::size_t candidate;
  std::shared_ptr<const Plan> plan;
};

struct Launch {
  std::vector<Member> members = {};
  std::int64_t products = 0;
  // In microseconds: that of all their tiles if those filled the card evenly, and that of the slowest single tile.
  double work = 0, latency = 0;

  void add(const Member& member, const Candidate& candidate, int sm_count) {
    const KernelDescription kernel = member.plan->describe();
    const auto along = [](std::int64_t length, int tile) {
      return static_cast<double>(divide_up(length, std::max(tile, 1)));
    };
    const double tiles = along(candidate.m, kernel.tile[0]) * along(candidate.n, kernel.tile[1]) *
                         static_cast<double>(candidate.batch_count);
    // Alone, a product leaves SMs idle in its last wave. Here the others fill them.
    const double wave = kernel.predicted_microseconds / std::max(std::ceil(tiles / sm_count), 1.0);
    work += static_cast<double>(candidate.count) * wave * tiles / sm_count;
    latency = std::max(latency, wave);
    products += candidate.count;
    members.push_back(member);
  }

  // The last wave is half empty, on average.
  double microseconds() const { return std::max(work + (latency / 2), latency); }
  bool is_better_than(const Launch& other) const {
    return std::pair(-products, microseconds()) < std::pair(-other.products, other.microseconds());
  }
};

}  // namespace

std::vector<std::shared_ptr<const Plan>> choose_jointly(std::span<const Candidate> candidates, int sm_count) {
  std::map<std::string, std::vector<Member>> by_variant;
  for (std::size_t index = 0; index < candidates.size(); ++index)
    for (const std::shared_ptr<const Plan>& plan : candidates[index].offers.plans)
      if (plan->can_join(*plan)) by_variant[plan->variant()].push_back({index, plan});

  std::vector<std::shared_ptr<const Plan>> chosen(candidates.size());
  for (std::size_t first = 0; first < candidates.size(); ++first) {
    if (chosen[first]) continue;
    Launch best;
    for (const auto& [variant, members] : by_variant) {
      const auto leader = std::ranges::find(members, first, &Member::candidate);
      Launch launch;
      for (auto member = leader; member != members.end(); ++member) {
        const bool is_taken =
            chosen[member->candidate] || (member != leader && launch.members.back().candidate == member->candidate);
        if (!is_taken && leader->plan->can_join(*member->plan))
          launch.add(*member, candidates[member->candidate], sm_count);
      }
      if (launch.is_better_than(best)) best = std::move(launch);
    }
    if (best.products < 2) continue;
    for (const Member& member : best.members) chosen[member.candidate] = member.plan;
  }
  return chosen;
}

}  // namespace stiletto
