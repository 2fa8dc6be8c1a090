#include "profiler/sweeps/casualties.h"

#include <algorithm>
#include <ranges>
#include <string>

namespace stiletto::profiler {
namespace {

const Casualty* casualty_for(std::string_view contender, std::span<const Casualty> casualties) {
  auto found = std::ranges::find(casualties, contender, &Casualty::contender);
  if (found == casualties.end()) found = std::ranges::find(casualties, "", &Casualty::contender);
  return found == casualties.end() ? nullptr : &*found;
}

Row row_of(const Casualty& casualty, Row row) {
  row.disposition = casualty.disposition;
  row.note = casualty.note;
  return row;
}

}  // namespace

Casualties::Casualties(std::span<const Casualty> casualties, PlannedProblem& planned,
                       std::vector<const peers::Peer*>& peers) {
  // A kernel of another size, which a search had chosen, is not among the planned ones.
  for (const Casualty& casualty : casualties)
    if (!casualty.contender.empty() && std::ranges::count(planned.kernels, casualty.contender, &OurKernel::name) == 0 &&
        std::ranges::count(peers, casualty.contender, &peers::Peer::name) == 0)
      ours_.push_back({planned.kernels.size(), row_of(casualty, {.kernel = casualty.contender})});

  for (std::size_t place = planned.kernels.size(); place-- > 0;) {
    const OurKernel& kernel = planned.kernels[place];
    const Casualty* casualty = casualty_for(kernel.name, casualties);
    if (casualty == nullptr) continue;
    ours_.push_back({place, row_of(*casualty, {.kernel = kernel.name, .description = kernel.description})});
    planned.kernels.erase(planned.kernels.begin() + place);
    if (place >= planned.operations.size()) continue;
    ours_.back().operation = planned.operations[place];
    planned.operations.erase(planned.operations.begin() + place);
  }

  std::erase_if(peers, [&](const peers::Peer* peer) {
    const Casualty* casualty = casualty_for(peer->name, casualties);
    if (casualty != nullptr)
      peers_.push_back(row_of(*casualty, {.provider = peer->name, .kernel = std::string(peer->flag_value)}));
    return casualty != nullptr;
  });
}

void Casualties::add_rows(PlannedProblem& planned) const {
  std::vector<Row>& rows = planned.result.rows;
  for (const auto& [old_place, row, operation] : ours_ | std::views::reverse) {
    // A race may have left fewer.
    const auto place = std::min<std::size_t>(old_place, std::ranges::count_if(rows, &Row::is_ours));
    rows.insert(rows.begin() + place, row);
    if (operation) planned.operations.insert(planned.operations.begin() + place, *operation);
  }
  rows.insert(rows.end(), peers_.begin(), peers_.end());
}

}  // namespace stiletto::profiler
