#include "gpu/hopper/palette.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

namespace stiletto::gpu {
namespace {

// A loss is a time over the best, to a power that makes one bad problem count for more than many slightly slow ones.
constexpr double loss_power = 6, worst_ratio = 8, least_gain = 1e-3;

class Chooser {
 public:
  Chooser(PlanTimes plans, const std::vector<double>& weights, int most) : losses_(std::move(plans)), most_(most) {
    for (std::size_t problem = 0; problem < weights.size(); ++problem) {
      double best = INFINITY;
      for (const auto& [kernels, times] : losses_) best = std::min(best, times[problem]);
      const double worst = weights[problem] * std::pow(worst_ratio, loss_power);
      for (auto& [kernels, times] : losses_) {
        double& time = times[problem];
        time = std::isinf(time) ? 2 * worst : std::min(weights[problem] * std::pow(time / best, loss_power), worst);
      }
      unserved_.push_back(2 * worst);
    }
  }

  // Adds the plan that gains most for each new kernel, while there is room.
  std::set<int> fill(std::set<int> chosen, std::optional<int> barred = {}) const {
    while (std::ssize(chosen) < most_) {
      const std::vector<double> present = losses_with(chosen);
      const std::vector<int>* next = nullptr;
      double best_gain = least_gain;
      for (const auto& [kernels, losses] : losses_) {
        const auto added = std::ranges::count_if(kernels, [&](int kernel) { return !chosen.contains(kernel); });
        if (added == 0 || std::ssize(chosen) + added > most_ || std::count(kernels.begin(), kernels.end(), barred) > 0)
          continue;
        double gain = 0;
        for (std::size_t i = 0; i < present.size(); ++i) gain += present[i] - std::min(present[i], losses[i]);
        gain /= static_cast<double>(added);
        if (gain > best_gain) best_gain = gain, next = &kernels;
      }
      if (next == nullptr) break;
      chosen.insert(next->begin(), next->end());
    }
    return chosen;
  }

  // Takes back any one or two kernels and fills their places afresh, if that gains anything. The first may not return,
  // or it would keep out the plans that need more than one new kernel.
  bool improve(std::set<int>& chosen) const {
    const std::set<int> before = chosen;
    double least = total_loss(chosen);
    for (auto first = before.begin(); first != before.end(); ++first) {
      for (auto second = first; second != before.end(); ++second) {
        std::set<int> other = chosen;
        other.erase(*first), other.erase(*second);
        other = fill(std::move(other), *first);
        if (const double loss = total_loss(other); loss < least - least_gain) least = loss, chosen = other;
      }
    }
    return chosen != before;
  }

 private:
  std::vector<double> losses_with(const std::set<int>& chosen) const {
    std::vector<double> least = unserved_;
    for (const auto& [kernels, losses] : losses_)
      if (std::ranges::all_of(kernels, [&](int kernel) { return chosen.contains(kernel); }))
        for (std::size_t i = 0; i < least.size(); ++i) least[i] = std::min(least[i], losses[i]);
    return least;
  }

  double total_loss(const std::set<int>& chosen) const {
    const std::vector<double> losses = losses_with(chosen);
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  PlanTimes losses_;
  std::vector<double> unserved_;
  int most_;
};

}  // namespace

// The first choices are made to serve all problems passably, so each is made again once the others are known.
std::set<int> choose_palette(const PlanTimes& plans, const std::vector<double>& weights, int most) {
  constexpr int most_rounds = 2;
  const Chooser chooser(plans, weights, most);
  std::set<int> chosen = chooser.fill({});
  for (int round = 0; round < most_rounds; ++round)
    if (!chooser.improve(chosen)) break;
  return chosen;
}

}  // namespace stiletto::gpu
