#include "gpu/palette.h"

#include <algorithm>
#include <cmath>

namespace stiletto::gpu {
namespace {

// A loss is a time over the best, to a power that makes one bad problem count for more than many slightly slow ones.
constexpr double loss_power = 6, worst_ratio = 8;

class Chooser {
 public:
  explicit Chooser(PlanTimes plans) : losses_(std::move(plans)), problems_(losses_.begin()->second.size()) {
    for (std::size_t problem = 0; problem < problems_; ++problem) {
      double best = INFINITY;
      for (const auto& [kernels, times] : losses_) best = std::min(best, times[problem]);
      for (auto& [kernels, times] : losses_)
        times[problem] = std::pow(std::isinf(best) ? 1 : std::min(times[problem] / best, worst_ratio), loss_power);
    }
  }

  // Adds the plan that gains most for each new kernel, while there is room.
  std::set<int> fill(std::set<int> chosen, int most) const {
    while (true) {
      const std::vector<double> present = losses_with(chosen);
      const std::vector<int>* next = nullptr;
      double best_gain = 1e-3;
      for (const auto& [kernels, losses] : losses_) {
        const auto added = std::ranges::count_if(kernels, [&](int kernel) { return !chosen.contains(kernel); });
        if (added == 0 || std::ssize(chosen) + added > most) continue;
        double gain = 0;
        for (std::size_t i = 0; i < problems_; ++i) gain += std::max(0.0, present[i] - losses[i]);
        gain /= static_cast<double>(added);
        if (gain > best_gain) best_gain = gain, next = &kernels;
      }
      if (next == nullptr) return chosen;
      chosen.insert(next->begin(), next->end());
    }
  }

 private:
  std::vector<double> losses_with(const std::set<int>& chosen) const {
    std::vector<double> least(problems_, 2 * std::pow(worst_ratio, loss_power));
    for (const auto& [kernels, losses] : losses_)
      if (std::ranges::all_of(kernels, [&](int kernel) { return chosen.contains(kernel); }))
        for (std::size_t i = 0; i < problems_; ++i) least[i] = std::min(least[i], losses[i]);
    return least;
  }

  PlanTimes losses_;
  std::size_t problems_;
};

}  // namespace

// The first choices are made to serve all problems passably, so each is made again once the others are known.
std::set<int> choose_palette(const PlanTimes& plans, int most) {
  if (plans.empty()) return {};
  const Chooser chooser(plans);
  std::set<int> chosen = chooser.fill({}, most);
  for (const int kernel : std::set(chosen)) {
    chosen.erase(kernel);
    chosen = chooser.fill(chosen, most);
  }
  return chosen;
}

}  // namespace stiletto::gpu
