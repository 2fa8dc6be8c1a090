#include "library/joint_choice.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>

#include "library/backend.h"
#include "problem/lowering.h"

namespace stiletto {
namespace {

struct Member {
  std::size_t index;
  std::int64_t count;
  const Candidate::Option* option;
};

// Those that might run with one variant. The first leads them.
struct Launch {
  std::vector<Member> members;

  // The lower the better: fewer products left over, and then less time.
  std::pair<std::int64_t, double> cost() const {
    std::pair<std::int64_t, double> total;
    for (const Member& member : members) {
      total.first -= member.count;
      total.second += static_cast<double>(member.count) * member.option->microseconds;
    }
    return total;
  }

  // Asking a plan that makes it write its kernel, which takes far longer than planning did.
  void keep_those_that_can_join() {
    const Plan& leader = *members.front().option->plan;
    if (!leader.can_join(leader)) members.clear();
    std::erase_if(members, [&](const Member& member) { return !leader.can_join(*member.option->plan); });
  }
};

// One for each variant of the first of `indices`, with the best first if all could join.
std::vector<Launch> launches_of(std::span<const Candidate> candidates, const std::vector<std::size_t>& indices) {
  std::vector<Launch> launches;
  for (const auto& [variant, option] : candidates[indices.front()].options) {
    Launch& launch = launches.emplace_back();
    for (const std::size_t index : indices)
      if (const auto found = candidates[index].options.find(variant); found != candidates[index].options.end())
        launch.members.push_back({index, candidates[index].count, &found->second});
  }
  std::ranges::stable_sort(launches, {}, &Launch::cost);
  return launches;
}

// Those of `indices` that can share some kernel with the first, which is then among them.
std::vector<std::size_t> partners_among(std::span<const Candidate> candidates,
                                        const std::vector<std::size_t>& indices) {
  std::vector<std::size_t> partners;
  for (Launch& launch : launches_of(candidates, indices)) {
    launch.keep_those_that_can_join();
    for (const Member& member : launch.members) partners.push_back(member.index);
    if (!partners.empty()) break;
  }
  return partners;
}

Launch best_launch(std::span<const Candidate> candidates, const std::vector<std::size_t>& partners) {
  Launch best;
  if (partners.empty()) return best;
  for (Launch& launch : launches_of(candidates, partners)) {
    if (best.cost() <= launch.cost()) break;
    launch.keep_those_that_can_join();
    if (launch.cost() < best.cost()) best = std::move(launch);
  }
  return best;
}

}  // namespace

Candidate candidate_of(const GemmProblem& problem, std::int64_t count, std::int64_t total, const PlanOptions& options,
                       const GpuProperties& card) {
  Candidate candidate{count};
  if (problem.groups) return candidate;  // Its tiles are only known on the device.

  // By itself a product may leave most of the card idle, which favours small tiles. In a list the others fill it, so
  // its share is taken from a batch that is as long as the list.
  GemmProblem batch = problem;
  batch.batch_count *= total;
  std::map<std::string, double> shares;
  for (const std::shared_ptr<const Plan>& plan : offers_on(card, lower(batch), options).plans)
    shares.emplace(plan->variant(), plan->describe().predicted_microseconds / static_cast<double>(total));

  for (const std::shared_ptr<const Plan>& plan : offers_on(card, lower(problem), options).plans)
    if (const auto share = shares.find(plan->variant()); share != shares.end())
      candidate.options.try_emplace(share->first, Candidate::Option{plan, share->second});
  return candidate;
}

std::vector<std::shared_ptr<const Plan>> choose_jointly(std::span<const Candidate> candidates) {
  std::vector<std::shared_ptr<const Plan>> chosen(candidates.size());
  std::vector<std::size_t> open(candidates.size());
  std::iota(open.begin(), open.end(), 0);
  while (!open.empty()) {
    const Launch launch = best_launch(candidates, partners_among(candidates, open));
    if (launch.cost().first < -1)
      for (const Member& member : launch.members) chosen[member.index] = member.option->plan;
    open.erase(open.begin());
    std::erase_if(open, [&](std::size_t index) { return chosen[index] != nullptr; });
  }
  return chosen;
}

}  // namespace stiletto
