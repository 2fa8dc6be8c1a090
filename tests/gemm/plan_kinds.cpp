#include "gemm/plan_kinds.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

#include "support/guarded_tensor.h"

namespace stiletto {
namespace {

using Traits = std::set<std::string>;

std::vector<Traits> traits_of(const std::vector<std::string>& names) {
  std::vector<Traits> plans;
  Traits all;
  for (std::string name : names) {
    std::erase_if(name, [](char letter) { return std::isdigit(letter) != 0; });
    std::istringstream words(name);
    Traits& plan = plans.emplace_back();
    for (std::string word; std::getline(words, word, '_');) plan.insert(*all.insert(word).first);
  }
  for (Traits& plan : plans)
    for (const std::string& word : all)
      if (!plan.contains(word)) plan.insert("not " + word);
  return plans;
}

std::vector<std::string> names_of(const std::vector<Operation>& operations) {
  std::vector<std::string> names(operations.size());
  std::ranges::transform(operations, names.begin(), &Operation::name);
  return names;
}

}  // namespace

std::vector<std::size_t> first_and_others(const std::vector<std::string>& names, std::uint64_t seed) {
  Dice dice(seed);
  const std::vector<Traits> plans = traits_of(names);
  Traits missing;
  for (const Traits& plan : plans) missing.insert(plan.begin(), plan.end());
  std::vector<std::size_t> chosen = {0};
  for (int others = missing.contains("not unfused") && !dice.one_in(3) ? 2 : 1; others > 0; --others) {
    for (const std::string& trait : plans[chosen.back()]) missing.erase(trait);
    if (missing.empty()) break;
    const std::string wanted = dice.pick(std::vector(missing.begin(), missing.end()));
    std::vector<std::size_t> fitting;
    for (std::size_t place = 0; place < plans.size(); ++place)
      if (plans[place].contains(wanted)) fitting.push_back(place);
    // An unfused plan is a bare GEMM and a standalone kernel, in whatever tiling. Fused ones have more that can go
    // wrong.
    const auto is_unfused = [&](std::size_t place) { return plans[place].contains("unfused"); };
    if (!std::ranges::all_of(fitting, is_unfused)) std::erase_if(fitting, is_unfused);
    chosen.push_back(dice.pick(fitting));
  }
  return chosen;
}

std::vector<Operation> first_and_others(const std::vector<Operation>& offered, std::uint64_t seed) {
  std::vector<Operation> chosen;
  for (const std::size_t place : first_and_others(names_of(offered), seed)) chosen.push_back(offered[place]);
  return chosen;
}

std::vector<Operation> of_every_kind(const std::vector<Operation>& offered, std::size_t limit) {
  const std::vector<Traits> plans = traits_of(names_of(offered));
  std::vector<Operation> chosen;
  std::set<Traits> kinds;
  Traits seen;
  for (const bool needs_new_trait : {true, false}) {
    for (std::size_t place = 0; place < plans.size() && chosen.size() < limit; ++place) {
      if (needs_new_trait ? std::ranges::includes(seen, plans[place]) : kinds.contains(plans[place])) continue;
      chosen.push_back(offered[place]);
      kinds.insert(plans[place]);
      seen.insert(plans[place].begin(), plans[place].end());
    }
  }
  return chosen;
}

}  // namespace stiletto
